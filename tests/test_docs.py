"""The manual names everything, and its links lead somewhere."""

import importlib
import re
from contextlib import closing

import pytest

from fluksio.cli import VERBS
from fluksio.cli.serving import SETTINGS
from fluksio.sdk.client import Client, RunHandle
from fluksio_core.engine import Engine
from fluksio_core.plugins import load_plugins
from fluksio_core.settings import Settings
from fluksio_web.api_tokens import ApiTokens
from fluksio_web.app import create_app
from manual import ROOT, text

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
METHOD = r"\b(?:GET|POST|PUT|PATCH|DELETE)\b"


def links(page):
    return re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())


def shape(path):
    """A path without its prefix, and without the names of its variable parts."""
    return re.sub(r"<[^>]*>|\{[^}]*\}|\bNAME\b", "*", path.removeprefix("/api/v1"))


def routes_in(page):
    """Each method on a line, with each path. In "`/a/b`, `/c`" the second may be `/a/c`."""
    for line in page.read_text().splitlines():
        paths = [shape(path) for path in re.findall(r"[` ](/[\w{}/.-]+)", line)]
        siblings = [paths[0].rpartition("/")[0] + path for path in paths[1:]]
        yield from ((m, path) for m in re.findall(METHOD, line) for path in paths + siblings)


def test_every_hook_plugin_verb_setting_and_method_is_documented():
    plugins = load_plugins()
    hooks = [name for name, hook in vars(plugins.hook).items() if hook.has_spec()]
    verbs = [*VERBS, *(verb.name for verbs in plugins.hook.cli_verbs() for verb in verbs)]
    expected = {
        "docs/plugins.md": [*hooks, *dict(plugins.list_name_plugin())],
        "docs/cli.md": verbs,
        "docs/deploying.md": [f"--{name.replace('_', '-')}" for name in SETTINGS],
        "docs/runs.md": [name for name in dir(Client) + dir(RunHandle) if name[0] != "_"],
    }

    assert [
        (page, name)
        for page, names in expected.items()
        for name in names
        if not re.search(rf"^\|.*`{name}[` (]", text(page), re.MULTILINE)
    ] == []


def test_every_route_is_on_the_api_page_or_one_that_it_links(tmp_path):
    with closing(Engine(Settings(tmp_path, executes="own"))) as engine:
        rules = create_app(engine, ApiTokens(engine.database)).url_map.iter_rules()
    routes = {
        (method, shape(rule.rule))
        for rule in rules
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith(("/api/", "/hooks/"))
    }
    page = ROOT / "docs/api.md"
    pages = {page, *(page.parent / target for target, _ in links(page) if target)}

    assert routes and routes - {route for each in pages for route in routes_in(each)} == set()


def test_the_public_names_for_plugins_exist():
    rows = re.findall(r"^\| `(fluksio[\w.]+)` \|(.*)", text("docs/plugins.md"), re.MULTILINE)

    assert rows
    for module, names in rows:
        assert set(re.findall(r"`(\w+)`", names)) <= vars(importlib.import_module(module)).keys()


def test_the_readme_links_every_page():
    assert set(PAGES[1:]) <= {ROOT / target for target, _ in links(PAGES[0])}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links(page):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, (target, anchor)
