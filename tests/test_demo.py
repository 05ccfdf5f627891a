import json
import shutil
from pathlib import Path

from harness import cli

DIGITS = Path(__file__).parents[1] / "examples" / "digits"


def test_the_digits_example_trains_with_no_engine_running(tmp_path):
    project = shutil.copytree(DIGITS, tmp_path / "digits", ignore=shutil.ignore_patterns(".*"))

    done = cli("sweep", "digits", "--param", "lr=0.003,0.3", "--wait", "--json", cwd=project)

    assert done.returncode == 0, done.stderr
    slow, good = (run["result"] for run in json.loads(done.stdout))
    assert slow["accuracy"] < 0.95 < good["accuracy"]
    assert good["final_loss"] < slow["final_loss"]
