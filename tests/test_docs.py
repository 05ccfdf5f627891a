"""The manual names everything, its links lead somewhere, and its examples run."""

import json
import re
import subprocess
import sys

import pytest

from fluksio.cli import VERBS
from fluksio.cli.serving import SETTINGS
from fluksio_core.plugins import load_plugins
from manual import ROOT, blocks, text

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_every_hook_plugin_verb_and_setting_is_documented():
    plugins = load_plugins()
    hooks = [name for name, hook in vars(plugins.hook).items() if hook.has_spec()]
    verbs = [*VERBS, *(verb.name for verbs in plugins.hook.cli_verbs() for verb in verbs)]
    expected = {
        "docs/plugins.md": [*hooks, *dict(plugins.list_name_plugin())],
        "docs/runs.md": verbs,
        "docs/deploying.md": [f"--{name.replace('_', '-')}" for name in SETTINGS],
    }

    assert [
        name for page, names in expected.items() for name in names if f"`{name}" not in text(page)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, (target, anchor)


def test_the_examples_run(engine, tmp_path):
    def script(*parts):
        command = [sys.executable, "-c", "\n".join(parts)]
        return subprocess.check_output(command, cwd=tmp_path, env=engine.env, text=True)

    assert script(*blocks("docs/flows.md", "python")) == "{'total': 10.0}\n"
    (tmp_path / "pipeline.py").write_text(blocks("README.md", "python")[0])
    (tmp_path / "fitting.py").write_text(blocks("docs/nodes.md", "python")[0])
    engine.sync(tmp_path)
    assert engine.run("descent", lr=0.5).result["weight"] == 3
    assert script(*blocks("docs/runs.md", "python")) == "ok 0.0 b'3.0'\n"
    engine.client.put_flow(json.loads(blocks("docs/flows.md", "json")[0]))
    engine.client.publish("halve")
    assert engine.run("halve").result == {"y": 1.5}
