"""Edits to code that a node reaches are misses, and other edits are not."""

import shutil
import subprocess
import sys

import pytest
from projects import Project

from harness import node, write_files

DEEP = {
    "a.py": "import b\ndef value(): return b.value()",
    "b.py": "def value():\n    from c import VALUE\n    return VALUE",
    "c.py": "VALUE = 1",
    "unrelated.py": "VALUE = 0",
}


def test_an_edit_three_imports_down_runs_without_a_sync(project):
    project.single("return a.value()", DEEP, top="import a")
    assert project.settle() == 1

    project.write({"c.py": "VALUE = 2"})
    assert project.miss() == (2, "c.py changed")
    project.write({"c.py": "from d import VALUE", "d.py": "VALUE = 3"})
    assert project.miss() == (3, "c.py changed; d.py is new")
    project.write({"d.py": "VALUE = 4"})
    assert project.miss() == (4, "d.py changed")
    project.write({"c.py": "VALUE = 1"})
    assert project.hit() == 1


def test_an_edit_elsewhere_leaves_the_hit(project):
    project.single("return a.value()", DEEP, top="import a")
    project.settle()

    project.write({"unrelated.py": "VALUE = 9", "notebooks/new.py": "(", "notes.txt": "x"})

    assert project.hit() == 1


PACKAGE = {
    "src/pkg/__init__.py": "BASE = 100",
    "src/pkg/sub/__init__.py": "",
    "src/pkg/sub/near.py": "NEAR = 10",
    "src/pkg/far.py": "FAR = 1",
    "src/pkg/unused.py": "",
    "src/pkg/sub/flow.py": """
        from fluksio import Flow, Port, node
        from . import near
        from .. import BASE

        @node(provides=Port("out", "json"))
        def work():
            from ..far import FAR
            return BASE + near.NEAR + FAR

        flow = Flow(NAME, nodes=[work])
    """,
}


def test_packages_relative_imports_and_a_src_layout_are_followed(project):
    project.sync(PACKAGE)
    assert project.settle() == 111

    for path, text, result in [
        ("src/pkg/__init__.py", "BASE = 200", 211),
        ("src/pkg/sub/near.py", "NEAR = 20", 221),
        ("src/pkg/far.py", "FAR = 2", 222),
    ]:
        project.write({path: text})
        assert project.miss() == (result, f"{path} changed")
    project.write({"src/pkg/unused.py": "X = 1"})
    assert project.hit() == 222


@pytest.mark.parametrize(
    "body",
    [
        "import importlib\nreturn importlib.import_module('plug' + 'in').VALUE",
        "return __import__('plug' + 'in').VALUE",
        "import runpy\nreturn runpy.run_path('plug' + 'in.py')['VALUE']",
        """
        import importlib.util as u
        module = u.module_from_spec(spec := u.spec_from_file_location('p', 'plug' + 'in.py'))
        spec.loader.exec_module(module)
        return module.VALUE
        """,
    ],
)
def test_a_module_imported_under_a_computed_name_counts(project, body):
    project.single(body, {"plugin.py": "from deeper import VALUE", "deeper.py": "VALUE = 1"})
    project.settle()

    project.write({"deeper.py": "VALUE = 2"})
    assert project.miss() == (2, "deeper.py changed")
    project.write({"plugin.py": "VALUE = 3"})
    assert project.miss()[0] == 3


def test_a_git_ignored_module_counts_and_so_does_its_absence(project):
    top = "try:\n    from local import VALUE\nexcept ImportError:\n    VALUE = 0"
    project.single("return VALUE", {".gitignore": "local.py"}, top=top)
    assert project.settle() == 0

    project.write({"local.py": "VALUE = 1"})
    assert project.miss() == (1, "local.py now exists")
    project.write({"local.py": "VALUE = 2"})
    assert project.miss()[0] == 2


TWO_NODES = {
    "first.py": """
        from fluksio import node
        import only_first, shared

        @node(provides="a")
        def first():
            return 1.0
    """,
    "second.py": """
        import importlib
        from fluksio import node

        @node(requires="a", provides="b")
        def second(a):
            return importlib.import_module("sha" + "red").VALUE
    """,
    "flows.py": """
        from fluksio import Flow
        from first import first
        from second import second

        flow = Flow(NAME, nodes=[first, second])
    """,
    "only_first.py": "",
    "shared.py": "VALUE = 1",
}


def test_nodes_that_share_a_process_keep_their_own_dependencies(project):
    project.sync(TWO_NODES)
    project.run()

    project.write({"only_first.py": "X = 1"})
    assert project.statuses() == {"first": "ok", "second": "cached"}
    project.write({"shared.py": "VALUE = 2"})
    assert project.run().result["b"] == 2


def test_a_node_does_not_see_what_another_did_to_a_global(project):
    source = """
        from fluksio import Flow, Port, node
        STATE = {"lr": 0.0}

        @node(requires="lr", provides="a")
        def first(lr):
            STATE["lr"] = lr
            return 1.0

        @node(requires="a", provides="b")
        def second(a):
            return STATE["lr"]

        flow = Flow(NAME, nodes=[first, second], inputs=[Port("lr", initial=1.0)])
    """
    project.sync({"flows.py": source})
    project.run(lr=1.0)

    assert project.run(lr=2.0).result == project.run(lr=2.0, no_cache=True).result


def test_nodes_from_one_factory_differ_by_what_they_capture(project):
    source = """
        from fluksio import Flow, Port, node

        def make(factor):
            @node(provides=Port("out", "json"))
            def scale():
                from helpers import UNIT
                return factor * UNIT
            return scale

        flows = [Flow(NAME + suffix, nodes=[make(k)]) for suffix, k in (("", 2), ("_b", 3))]
    """
    project.sync({"flows.py": source, "helpers.py": "UNIT = 1"})

    assert project.settle() == 2
    assert project.engine.run(f"{project.name}_b").result == {"out": 3}
    project.write({"helpers.py": "UNIT = 10"})
    assert project.miss() == (20, "helpers.py changed")


def test_a_script_hits_when_it_is_run_again(project):
    script = f"""
        from fluksio import Flow, node

        @node(provides="y")
        def work():
            return 2.0

        print(Flow({project.name!r}, nodes=[work]).submit().wait()["nodes"][0]["status"])
    """
    project.write({"script.py": script})
    options = {"cwd": project.folder, "env": project.engine.env, "text": True}

    statuses = [subprocess.check_output([sys.executable, "script.py"], **options) for _ in "12"]

    assert statuses == ["ok\n", "cached\n"]


def test_an_engine_that_cannot_see_the_project_keys_by_what_was_synced(project, tmp_path):
    def sync_and_hide(files):
        project.single("return a.value()", DEEP | files, top="import a")
        shutil.rmtree(project.folder)

    sync_and_hide({})
    assert project.settle() == 1
    sync_and_hide({"unrelated.py": "VALUE = 9"})
    assert project.hit() == 1
    sync_and_hide({"c.py": "VALUE = 2"})
    assert project.miss() == (2, "c.py changed")


def test_two_copies_of_a_project_do_not_share_their_data(project, tmp_path):
    copy = Project(project.engine, tmp_path / "copy", f"{project.name}_b")
    for place, text in ((project, "here"), (copy, "there")):
        place.single("return open('data.txt').read()", {"data.txt": text})

    assert (project.settle(), copy.settle()) == ("here", "there")


def install(site, version, value):
    for old in site.glob("tiny_dist-*"):
        shutil.rmtree(old)
    info = f"tiny_dist-{version}.dist-info"
    files = {
        "tiny/__init__.py": "from tiny.inner import VALUE",
        "tiny/inner.py": f"VALUE = {value}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: tiny-dist\nVersion: {version}\n",
        f"{info}/RECORD": f"tiny/__init__.py,,\ntiny/inner.py,sha256={value},\n",
    }
    write_files(site, files)


def test_upgrading_a_library_misses_for_the_nodes_that_use_it(serve, name, tmp_path):
    site = tmp_path / "site-packages"
    install(site, "2.3", 1)
    write_files(site, {"wrapper.py": "from tiny import VALUE"})
    engine = serve(env={"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"})
    source = "import {}\ndef process(**given):\n    return {{'{}': getattr({}, 'VALUE', 0)}}"
    nodes = [
        node("direct", source.format("tiny", "a", "tiny"), ["x"], ["a"]),
        node("indirect", source.format("wrapper", "b", "wrapper"), ["x"], ["b"]),
        node("neither", source.format("json", "c", "json"), ["x"], ["c"]),
    ]
    engine.publish(name, nodes, {"x": 0})
    for x in (1, 2):  # the second executes on a template that has the library loaded
        engine.run(name, x=x)

    install(site, "2.4", 22)
    run = engine.run(name, x=2)

    assert run.result == {"a": 22, "b": 22, "c": 0}
    reasons = [record.get("cache_miss") for record in run["nodes"]]
    assert reasons == ["tiny-dist 2.3 -> 2.4", "tiny-dist 2.3 -> 2.4", None]
    install(site, "2.4", 333)
    assert engine.run(name, x=2)["nodes"][0]["cache_miss"] == "tiny-dist changed"


@pytest.mark.parametrize("top", ["import tools", ""])
def test_an_editable_install_counts_as_project_code(serve, name, tmp_path, top):
    write_files(tmp_path / "lib", {"tools/__init__.py": "VALUE = 1"})
    engine = serve(env={"PYTHONPATH": str(tmp_path / "lib")})
    engine.env["PYTHONPATH"] = str(tmp_path / "lib")
    project = Project(engine, tmp_path / "project", name)
    project.single("import tools\nreturn tools.VALUE", top=top)
    project.settle()

    write_files(tmp_path / "lib", {"tools/__init__.py": "VALUE = 2"})

    assert project.miss() == (2, "../lib/tools/__init__.py changed")
