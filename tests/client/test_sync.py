"""`fluksio sync` in real repositories."""

import json
import subprocess
import textwrap

import pytest

from harness import cli, write_files

TRAINS = "import pathlib\npathlib.Path(__file__).with_suffix('.ran').touch()\n"


def declaring(flow, value="1", head=""):
    """A module with a flow whose result is the expression `value`."""
    return head + textwrap.dedent(f"""
        from fluksio import Flow, Port, node

        @node(provides=Port("value", "json"))
        def compute():
            return {value}

        flow = Flow("{flow}", nodes=[compute])
    """)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def sync(engine, project):
    """Writes files, syncs, and gives the names of the flows."""

    def sync(files, *words):
        write_files(project, files)
        done = engine.cli("sync", *words, "--json", cwd=project)
        assert done.returncode == 0, done.stderr
        return sorted(flow["name"] for flow in json.loads(done.stdout))

    return sync


@pytest.fixture
def value(engine):
    def value(flow):
        run = engine.run(flow)
        assert run.status == "ok", run["status_reason"]
        return run.result["value"]

    return value


def test_only_modules_that_declare_flows_are_executed(sync, project, name, value):
    stray = TRAINS + declaring("stray")
    files = {
        "src/lab/__init__.py": "",
        "src/lab/flows.py": declaring(name, "SIZE", "from .model import SIZE\n"),
        "src/lab/model.py": "from lab.config import BASE\nSIZE = BASE + 1",
        "src/lab/config.py": "BASE = 41",
        "train.py": TRAINS + "import fluksio  # makes no Flow(...)",
        "submit.py": TRAINS + "import fluksio\nif __name__ == '__main__': fluksio.Flow('a')",
        "other_tool.py": TRAINS + "import fluksio, prefect\nprefect.Flow('a')",
        "setup.py": TRAINS,
        "scratch.py": "def broken(:",
        "tests/test_lab.py": stray,
        "conftest.py": stray,
        "env/pyvenv.cfg": "",
        "env/lib/flows.py": stray,
        ".hidden/flows.py": stray,
        "build/lib/flows.py": stray,
        ".gitignore": "outputs/\n",
        "outputs/copy/flows.py": stray,
    }

    assert sync(files) == [name]
    assert value(name) == 42
    assert list(project.rglob("*.ran")) == []


def test_factories_are_followed_but_not_functions_that_share_their_names(
    sync, project, name, value
):
    factory = """
        import fluksio as fx

        def build(name, size):
            @fx.node(provides="value")
            def constant():
                return size

            return fx.Flow(name, nodes=[constant])
    """
    files = {
        "lab/__init__.py": "from .factory import build",
        "lab/factory.py": factory,
        "sizes.py": f"from lab import build as make\n[make(f'{name}_{{n}}', n) for n in (1, 2)]",
        "dotted.py": f"import lab.factory\nlab.factory.build('{name}_3', 3)",
        "starred.py": f"from lab.factory import *\nbuild('{name}_4', 4)",
        "train.py": TRAINS + "def build(): pass\nbuild()",
        "tune.py": TRAINS + "import keras\nkeras.Model().build()\nkeras.build()",
    }

    names = sync(files)

    assert [value(flow) for flow in names] == [1, 2, 3, 4]
    assert list(project.rglob("*.ran")) == []


def test_packages_need_no_init_file(sync, name, value):
    files = {
        "lab/flows.py": declaring(f"{name}_a", "SIZE", "from .config import SIZE\n"),
        "lab/config.py": "SIZE = 1",
        "src/kit/deep/flows.py": declaring(f"{name}_b", "SIZE", "from ..config import SIZE\n"),
        "src/kit/config.py": "SIZE = 2",
        "scripts/01_first.py": declaring(f"{name}_c", "SIZE + 2", "from lab.config import SIZE\n"),
    }

    assert [value(flow) for flow in sync(files)] == [1, 2, 3]


def test_folders_with_equally_named_modules_stay_apart(sync, name, value):
    files = {}
    for folder in "ab":
        head = "import helper\nfrom parts import names\n"
        source = declaring("NAME", "helper.LETTER", head).replace('"NAME"', "names.FLOW")
        files[f"{folder}/pipeline.py"] = source
        files[f"{folder}/helper.py"] = f"LETTER = '{folder}'"
        files[f"{folder}/parts/names.py"] = f"FLOW = '{name}_{folder}'"

    assert [value(flow) for flow in sync(files)] == ["a", "b"]


def test_a_flow_imported_from_another_folder_is_no_duplicate(sync, name, value):
    files = {
        "pipeline.py": declaring(f"{name}_a"),
        "experiments/big.py": declaring(
            f"{name}_b", "base() + 1", "from pipeline import compute as base\n"
        ),
    }

    assert [value(flow) for flow in sync(files)] == [1, 2]


@pytest.mark.parametrize("target", ["flows", "flows/first.py", "flows.first"])
def test_a_target_narrows_the_search_but_not_the_project(sync, name, value, target):
    files = {
        "flows/first.py": declaring(name, "open(FILE).read()", "from config import FILE\n"),
        "config.py": "FILE = 'data.txt'",
        "data.txt": "rows",
        "second.py": declaring("second"),
    }

    assert sync(files, target) == [name]
    assert value(name) == "rows"


def test_a_broken_module_is_named_and_the_others_are_synced(engine, project, name):
    files = {
        "a.py": declaring("broken", head="import b\nimport not_installed\n"),
        "b.py": declaring(name),
        "c.py": declaring("unfinished") + "def (",
        "d.py": declaring("eager") + "flow.submit()",
    }
    write_files(project, files)

    done = engine.cli("sync", cwd=project)

    assert (done.returncode, done.stdout) == (1, f"synced {name} (b)\n")
    assert (
        "a.py: ModuleNotFoundError: No module named 'not_installed' (a.py, line 2)" in done.stderr
    )
    assert "c.py: SyntaxError" in done.stderr
    assert "d.py: Flow 'eager' is submitted as its module is imported" in done.stderr
    assert engine.cli("run", name, "--wait", cwd=project).returncode == 0
    assert "--no-sync" in engine.cli("run", "broken", cwd=project).stderr


def test_flows_of_one_name_are_all_refused(engine, project, name):
    write_files(project, {f"{module}.py": declaring(name) for module in "abc"})

    done = engine.cli("sync", cwd=project)

    assert (done.returncode, done.stdout) == (1, "")
    assert f"b.py: It declares a flow '{name}', and so does a.py" in done.stderr


def test_only_python_sources_that_git_would_keep_travel(engine, sync, name):
    kept = {"flows.py": declaring(name), "lab/keep_me.py": f"'{name} kept'"}
    private = [".env", "data.csv", "keys.py", "outputs/a.py", ".cache/a.py", "lab/keep_out.py"]
    ignores = {
        ".gitignore": "\ufeffkeys.py\r\nbuild\\\r\n!\r\n/outputs/\r\n",
        "lab/.gitignore": "keep_*\n!keep_me.py",
    }

    sync(kept | ignores | dict.fromkeys(private, f"'{name} private'"))

    engine.run(name)
    stored = b"".join(path.read_bytes() for path in engine.home.rglob("*") if path.is_file())
    assert f"{name} kept".encode() in stored
    assert f"{name} private".encode() not in stored


@pytest.mark.parametrize(
    ("encoding", "newline", "head"),
    [("utf-8-sig", "\n", ""), ("utf-8", "\r\n", ""), ("latin-1", "\n", "# coding: latin-1\n")],
)
def test_a_module_is_read_as_python_reads_it(sync, project, name, value, encoding, newline, head):
    (project / "flows.py").write_text(declaring(name, "'café'", head), encoding, newline=newline)

    assert sync({}) == [name]
    assert value(name) == "café"


def test_code_that_is_installed_from_elsewhere_is_part_of_the_run(engine, project, name, tmp_path):
    write_files(tmp_path, {"kit/shared/__init__.py": "SIZE = 1"})
    write_files(project, {"flows.py": declaring(name, "SIZE", "from shared import SIZE\n")})
    env = engine.env | {"PYTHONPATH": str(tmp_path / "kit")}  # what an editable install adds
    assert cli("sync", cwd=project, env=env).returncode == 0
    before = engine.run(name)

    write_files(tmp_path, {"kit/shared/__init__.py": "SIZE = 2"})

    after = engine.run(name)
    assert (before.result, after.result) == ({"value": 1}, {"value": 2})
    assert before["code_digest"] != after["code_digest"]


def test_defaults_are_settings_that_keep_their_types_and_follow_edits(
    engine, sync, project, name, value
):
    source = declaring(name, "repr((size, shape, out))", "from pathlib import Path\n")
    source = source.replace("compute():", "compute(size=1, shape=(2, 3), out=Path('o')):")
    sync({"flows.py": source})

    assert engine.client.get_flow(name)["definition"]["nodes"][0]["params"]["size"] == 1
    assert value(name) == "(1, (2, 3), PosixPath('o'))"
    write_files(project, {"flows.py": source.replace("size=1", "size=5")})
    assert value(name) == "(5, (2, 3), PosixPath('o'))"


def test_a_run_records_its_commit_and_uncommitted_work(engine, sync, project, name):
    def git(*words):
        identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.org"]
        return subprocess.check_output(["git", *identity, *words], cwd=project, text=True).strip()

    def commit_after(files):
        sync(files)
        return engine.run(name)["origin_commit"]

    assert commit_after({"flows.py": declaring(name)}) == ""
    git("init", "-q")
    git("add", ".")
    git("commit", "-q", "--no-gpg-sign", "-m", "First")
    head = git("rev-parse", "HEAD")

    assert commit_after({"results.csv": "1"}) == head
    assert commit_after({"helper.py": "NEW = 1"}) == f"{head}-dirty"
    (project / "helper.py").unlink()
    assert commit_after({}) == head
    write_files(project, {"flows.py": declaring(name, "2")})
    assert engine.run(name)["origin_commit"] == f"{head}-dirty"


def test_dry_run_changes_nothing_and_no_publish_only_drafts(engine, project, name, value):
    write_files(project, {"flows.py": declaring(name)})

    def said(*flags):
        return engine.cli("sync", *flags, cwd=project).stdout.removesuffix(f" {name} (flows)\n")

    assert said("--dry-run") == "would sync"
    assert name not in [flow["name"] for flow in engine.client.flows()]
    assert said("--no-publish") == "drafted"
    assert "is not published" in engine.cli("run", name, "--no-sync").stderr
    assert (said(), said(), said("--dry-run")) == ("synced", "unchanged", "unchanged")
    assert value(name) == 1


def test_edits_made_on_the_engine_give_way_only_to_force(engine, sync, project, name, value):
    sync({"flows.py": declaring(name)})
    engine.client.put_source(name, "compute", "def process(): return 7")
    engine.client.publish(name)

    for verb in (["sync"], ["run", name]):
        done = engine.cli(*verb, cwd=project)
        assert (done.returncode, "sync --force" in done.stderr) == (1, True)

    assert value(name) == 7
    assert sync({}, "--force") == [name]
    assert value(name) == 1


def test_run_syncs_the_path_that_it_is_given(engine, project, name):
    write_files(project, {"flows.py": declaring(name, "3", "print('importing')\n")})

    done = engine.cli("run", name, "--sync", project, "--wait", "--json")

    assert json.loads(done.stdout)["result"] == {"value": 3}


def test_finding_nothing_says_what_sync_looks_for(engine, project):
    assert "`Flow(...)` at the top level" in engine.cli("sync", cwd=project).stderr
    assert "no folder, Python file or module 'gone'" in engine.cli("sync", "gone").stderr
