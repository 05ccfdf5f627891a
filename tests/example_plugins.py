"""The plugins in examples/, installed by pip."""

import shutil
import subprocess
import sys
from functools import cache

from manual import ROOT

EXAMPLES = ROOT / "examples" / "plugins"


@cache
def installed_examples(base):
    """The variables with which a process finds them."""
    copies = shutil.copytree(EXAMPLES, base / "example-plugins")
    site = base / "example-site" / "site-packages"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
    subprocess.run([*pip, *copies.iterdir()], check=True)
    return {"PYTHONPATH": str(site)}
