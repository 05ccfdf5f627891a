"""A run's stored code executes again, whatever has become of the project and the flow."""

import io
import json
import re
import shutil
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import column, delete, table, update

from fluksio.errors import ApiError, ClientError
from fluksio.sdk.client import RunHandle
from fluksio_core.store.database import Database
from fluksio_core.store.tables import run_nodes
from harness import FLUKSIO, PATIENCE, Served, node, printed, stream, write_files

pytestmark = pytest.mark.embedded
PIPELINE = """
    import pkgutil
    from fluksio import Flow, Port, node, save_artifact
    import parts
    from parts import helper

    try:
        from optional import BONUS
    except ImportError:
        BONUS = 0

    @node(provides="base")
    def load():
        return float(open("data.txt").read())

    @node(requires=["base", "lr"], provides=[Port("loss", stream=True), "score",
                                             Port("model", "artifact"), Port("found", "list")])
    def fit(base, lr):
        for step in range(5):
            yield {"loss": lr * step if step < 3 else base}
        score = base * helper.VALUE + BONUS
        found = [module.name for module in pkgutil.iter_modules(parts.__path__)]
        return {"score": score, "model": save_artifact(b"%%f" %% score), "found": found}

    flow = Flow(%r, nodes=[load, fit], inputs=[Port("lr", initial=0.5)])
"""
ALL_SAME = dict.fromkeys(["params", "code", "environment", "data", "result"], True)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    site = folder / "site-packages"
    (site / "Widget_Kit-1.0.dist-info").mkdir(parents=True)
    served = Served(folder, env={"PYTHONPATH": str(site)})
    served.site = site
    yield served
    served.stop()


@pytest.fixture
def project(engine, name, tmp_path):
    folder = tmp_path / "project"
    files = {"parts/__init__.py": "", "parts/helper.py": "VALUE = 1\n", "data.txt": "10"}
    write_files(folder, files | {"pipeline.py": PIPELINE % name})
    engine.sync(folder)
    write_files(folder, {"parts/helper.py": "VALUE = 2\n"})  # neither synced nor committed
    return folder


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def reproduced(engine, run, **options):
    again = engine.client.reproduce(run.id, **options).wait(PATIENCE)
    assert again.status == "ok", again["nodes"]
    return again, engine.client.diff(run.id, again.id)


def differing(rows):
    return {row["name"]: row for row in rows if not row["same"]}


def test_edited_added_and_removed_files_and_a_deleted_flow_change_nothing(engine, name, project):
    run = engine.run(name, lr=0.25, seed=3)
    assert run.result["score"] == 20
    added = {"optional.py": "BONUS = 100", "parts/helper/__init__.py": "VALUE = 7"}
    write_files(project, added | {"parts/extra.py": "", "pipeline.py": "raise SystemExit"})
    (project / "parts/helper.py").unlink()
    engine.http("DELETE", f"/flows/{name}")
    before = contents(project)

    again, report = reproduced(engine, run)

    assert again.result == run.result
    assert [record["status"] for record in again["nodes"]] == ["ok", "ok"]
    assert (again["code_digest"], again["seed"]) == (run["code_digest"], 3)
    assert (report["same"], report["unknown"]) == (ALL_SAME, [])
    assert contents(project) == before
    assert engine.client.provenance(again.id)["reproduces"] == run.id
    assert [row["id"] for row in engine.client.provenance(run.id)["reproductions"]] == [again.id]
    assert reproduced(engine, again)[1]["same"] == ALL_SAME


def test_a_reproduction_is_no_cache_entry_for_the_code_of_today(engine, name, project):
    run = engine.run(name)
    write_files(project, {"parts/extra.py": ""})
    assert reproduced(engine, run)[0].result["found"] == ["helper"]
    assert engine.run(name).result["found"] == ["extra", "helper"]


def test_a_viewer_is_not_shown_the_projects_files(engine, name, project):
    one = engine.run(name)
    write_files(project, {"keys.py": "KEY = 'hush'"})
    other = engine.run(name)
    token = engine.http("POST", "/tokens", {"name": name, "role": "viewer"}).json["token"]
    viewer = {"Authorization": f"Bearer {token}"}

    diff = engine.http("GET", f"/runs/{one.id}/diff/{other.id}", headers=viewer)

    assert (b"hush" in diff.body, diff.json["code"][0]["name"]) == (False, "keys.py")
    assert engine.http("GET", f"/runs/{other.id}/code", headers=viewer).status == 403


def test_the_report_names_the_package_the_file_the_step_and_the_artifact(engine, name, project):
    first = engine.run(name)
    run = engine.run(name)
    assert {record["status"] for record in run["nodes"]} == {"cached"}
    (engine.site / "Widget_Kit-1.0.dist-info").rename(engine.site / "Widget_Kit-1.1.dist-info")
    (project / "data.txt").write_text("11")

    done = engine.cli("reproduce", run.id[:8], "--json")

    report = json.loads(done.stdout)
    assert done.returncode == 2
    assert report["same"] == ALL_SAME | {"environment": False, "data": False, "result": False}
    (package,) = report["environment"]
    assert (package["name"], package["a"], package["b"]) == ("widget-kit", "1.0", "1.1")
    assert [(row["name"], row["nodes"]) for row in report["data"]] == [("data.txt", ["load"])]
    score = differing(report["result"])["score"]
    assert (score["a"], score["b"]) == (20, 22)
    assert differing(report["curves"])["loss"]["note"] == "They part at step 3."
    assert list(differing(report["artifacts"])) == ["model"]

    engine.client.delete(first.id)
    report = engine.client.diff(run.id, report["b"]["id"])
    assert (report["same"]["environment"], report["same"]["data"]) == (None, None)
    assert "cache of a run that was deleted" in report["unknown"][0]


def test_diff_shows_parameters_code_and_results(engine, name, project):
    one = engine.run(name)
    write_files(project, {"parts/helper.py": "VALUE = 3\n", "new.py": "x = '\x1b[2J'\n"})
    other = engine.run(name, lr=0.1)

    diff = engine.client.diff(one.id, other.id)
    printed = engine.cli("diff", one.id, other.id).stdout

    assert diff["params"] == [{"name": "lr", "a": 0.5, "b": 0.1, "same": False}]
    assert [(c["name"], c["status"]) for c in diff["code"]] == [
        ("new.py", "added"),
        ("parts/helper.py", "changed"),
    ]
    assert diff["code"][1]["hunks"] == [[[1, "VALUE = 2\n", 1, "VALUE = 3\n"]]]
    assert "  - VALUE = 2\n  + VALUE = 3\n" in printed
    assert ["*", "score", "20.0", "30.0"] in map(str.split, printed.splitlines())
    assert "\x1b" not in printed


def test_a_run_of_the_released_version_has_its_code_found_and_its_gaps_named(serve, name, tmp_path):
    files = {"parts/__init__.py": "", "parts/helper.py": "VALUE = 1\n", "data.txt": "10"}
    write_files(tmp_path / "project", files | {"pipeline.py": PIPELINE % name})
    old = serve("--disable", "provenance")
    old.sync(tmp_path / "project")
    runs = []
    for value in (2, 3):
        write_files(tmp_path / "project", {"parts/helper.py": f"VALUE = {value}\n"})
        runs.append(old.execute(name))
    old.stop()
    code = table("code", column("digest"), column("content"))
    with closing(Database("", old.home / "fluksio.sqlite")) as database, database.write() as tx:
        rows = tx.all(code.select())
        recipes = {row["digest"]: row["content"] for row in rows}
        lost = json.loads(recipes[runs[1]["code_digest"]])[1]
        for digest in (runs[0]["code_digest"], runs[1]["code_digest"], lost):
            assert tx.run(delete(code).where(code.c.digest == digest)) == 1
        tx.run(update(run_nodes).values(notes="{}"))
    engine = serve()

    again, report = reproduced(engine, runs[0])

    assert again.result["score"] == 20
    assert report["same"] == ALL_SAME | {"environment": None}
    assert report["unknown"] == [
        f"In run {runs[0].id}, the packages were not recorded for load, fit."
    ]
    for method, path in (("POST", "reproduce"), ("GET", "code")):
        refusal = engine.http(method, f"/runs/{runs[1].id}/{path}")
        assert refusal.status == 409
        assert "does not have the code" in refusal.json["detail"]
    assert engine.client.diff(runs[0].id, runs[1].id)["same"]["code"] is None


def test_files_outside_the_snapshot_are_guarded_and_reported(engine, name, tmp_path):
    source = f"""
        import subprocess, sys
        from fluksio import Flow, node
        import generated

        @node(provides="y", cache=False)
        def work():
            printed = subprocess.check_output([sys.executable, "script.py"])
            open("out.txt", "w").write("written")
            return float(printed) + generated.X

        flow = Flow({name!r}, nodes=[work])
    """
    files = {"script.py": "print(1)", "generated.py": "X = 10", ".gitignore": "generated.py"}
    write_files(tmp_path, files | {"flows.py": source})
    engine.sync(tmp_path)
    run = engine.run(name)
    assert reproduced(engine, run)[1]["same"] == ALL_SAME
    write_files(tmp_path, {"out.txt": "precious", "script.py": "print(2)", "generated.py": "X=20"})

    with pytest.raises(ApiError, match=r"wrote out\.txt .* `--overwrite`"):
        engine.client.reproduce(run.id)
    assert (tmp_path / "out.txt").read_text() == "precious"
    _, report = reproduced(engine, run, overwrite=True)

    assert list(differing(report["data"])) == ["generated.py", "script.py"]
    assert report["same"]["code"] is None
    assert "script.py was not the stored code" in report["unknown"][0]


COPYING = """
    from fluksio import Flow, node

    @node(provides="y")
    def work():
        with open("data.txt") as data, open("out.txt", "w") as out:
            return out.write(data.read())

    flow = Flow(%r, nodes=[work])
"""


@pytest.mark.embedded
def test_a_run_of_a_project_that_has_moved_is_reproduced_in_its_new_place(engine, name, tmp_path):
    write_files(tmp_path / "old", {"flows.py": COPYING % name, "data.txt": "abc"})
    engine.sync(tmp_path / "old")
    run, new = engine.run(name), (tmp_path / "old").rename(tmp_path / "new")
    assert f"in {tmp_path / 'old'}, not here" in engine.cli("reproduce", run.id, cwd=new).stderr

    engine.sync(new)

    again, report = reproduced(engine, run)
    assert (again.result, report["same"]["data"]) == ({"y": 3}, True)
    (new / "out.txt").write_text("precious")
    with pytest.raises(ApiError, match=f"out.txt in {new}"):
        engine.client.reproduce(run.id)


@pytest.mark.embedded
def test_a_run_whose_writes_are_no_longer_known_overwrites_nothing(engine, name, tmp_path):
    write_files(tmp_path, {"flows.py": COPYING % name, "data.txt": "abc"})
    engine.sync(tmp_path)
    first, second = engine.run(name), engine.run(name)
    engine.client.delete(first.id)

    with pytest.raises(ApiError, match=r"is not known\. .*`--overwrite`"):
        engine.client.reproduce(second.id)


CUT_SHORT = """
    import os, time
    from fluksio import Flow, load_checkpoint, node, save_checkpoint

    @node()
    def work():
        if not load_checkpoint():
            open("out.txt", "w").write("written")
            save_checkpoint(b"state")
            print("saved")
            time.sleep(600)

    flow = Flow(%r, nodes=[work])
"""


def test_a_cancelled_or_resumed_run_overwrites_nothing(engine, name, tmp_path):
    write_files(tmp_path, {"flows.py": CUT_SHORT % name})
    engine.sync(tmp_path)
    printed(cancelled := engine.start(name), "saved")
    cancelled.cancel()
    resumed = RunHandle(engine.client, engine.client.resume(cancelled.wait(PATIENCE).id))
    assert resumed.wait(PATIENCE).status == "ok"
    (tmp_path / "out.txt").write_text("precious")

    for run, why in ((cancelled, "was cut short"), (resumed, "went on from a checkpoint")):
        with pytest.raises(ApiError, match=f"work {why}.*`--overwrite`"):
            engine.client.reproduce(run.id)


def test_a_workers_packages_are_its_own(engine, name, agent, box):
    metadata = box.site / "only_there-3.dist-info"
    metadata.mkdir()
    try:
        agent().attached()
        nodes = [
            node("here", "def process(): pass"),
            node("there", "def process(): pass", device="gpu"),
        ]
        engine.publish(name, nodes)
        runs = [engine.execute(name) for _ in range(2)]
    finally:
        metadata.rmdir()
    _, report = reproduced(engine, runs[0])

    for run in runs:
        found = {
            e["nodes"][0]: e["packages"] for e in engine.client.provenance(run.id)["environments"]
        }
        assert found["there"] == {"only-there": "3"}
        assert "pytest" in found["here"]
    assert report["environment"] == [
        {"name": "only-there", "a": "3", "same": False, "nodes": ["there"]}
    ]


def test_an_inline_flow_with_nan_and_an_artifact_is_reproduced_after_an_edit(engine, name):
    source = "def process(data):\n    yield {'loss': float('nan')}\n    return {'y': float('nan')}"
    inputs = {"data:artifact": None}
    engine.publish(name, [node("work", source, list(inputs), [stream("loss"), "y"])], inputs)
    run, other = (engine.run(name, data=engine.client.upload(text)) for text in (b"a", b"b"))
    engine.publish(name, [node("work", "def process(): return {'y': 1}", [], ["y"])])

    done = engine.cli("reproduce", run.id)

    assert (done.returncode, done.stdout.count(": the same")) == (0, 5), done.stdout
    assert list(differing(engine.client.diff(run.id, other.id)["data"])) == ["parameter data"]


def test_checkout_writes_the_code_that_ran_and_overwrites_nothing(engine, name, project, tmp_path):
    run = engine.run(name)
    expected = {p: text for p, text in contents(project).items() if p.endswith(".py")}
    shutil.rmtree(project)

    assert engine.cli("checkout", run.id, tmp_path / "out").returncode == 0

    written = contents(tmp_path / "out")
    assert {p: text for p, text in written.items() if not p.startswith(".run/")} == expected
    assert b"\npytest==" in written[".run/requirements.txt"]
    assert json.loads(written[".run/run.json"])["params"] == {"lr": 0.5}
    write_files(tmp_path, {"mine/pipeline.py": "mine", "elsewhere/file": "", "linked/file": ""})
    (tmp_path / "linked/parts").symlink_to(tmp_path / "elsewhere")
    before = contents(tmp_path)
    for folder, cause in (("mine", "exists"), ("linked", "leads out"), ("linked/file", "exists")):
        with pytest.raises(ClientError, match=cause):
            engine.client.checkout(run.id, tmp_path / folder)
    assert contents(tmp_path) == before


def test_a_checkout_inside_the_project_declares_no_second_flow(engine, name, project):
    engine.client.checkout(engine.run(name).id, project / "then")

    synced = engine.cli("sync", cwd=project)

    assert (synced.returncode, synced.stderr) == (0, "")
    assert name in engine.cli("sync", "--dry-run", cwd=project / "then").stdout


def test_code_from_beside_the_project_stays_inside_the_archive(engine, name, tmp_path):
    source = f"""
        import sys
        sys.path.append("../shared")
        import common
        from fluksio import Flow, node

        @node(provides="y")
        def work():
            return common.Y

        flow = Flow({name!r}, nodes=[work])
    """
    write_files(tmp_path, {"project/flows.py": source, "shared/common.py": "Y = 1"})
    engine.sync(tmp_path / "project")
    run = engine.run(name)

    with tarfile.open(fileobj=io.BytesIO(engine.http("GET", f"/runs/{run.id}/code").body)) as tar:
        names = [name for name in tar.getnames() if not name.startswith(".run/")]

    assert sorted(names) == ["project/flows.py", "shared/common.py"]


def test_a_run_that_never_started_is_refused(engine, name):
    engine.publish(name, [node("work", "def process(): pass", device="absent")])
    run = engine.start(name)
    assert engine.http("POST", f"/runs/{run.id}/reproduce").status == 422
    run.cancel()

    refusal = engine.http("POST", f"/runs/{run.id}/reproduce")

    assert (refusal.status, "ended before it read" in refusal.json["detail"]) == (409, True)
    assert engine.client.diff(run.id, run.id)["same"]["code"] is None


def test_the_manuals_example_runs(engine, tmp_path):
    page = (Path(__file__).parents[2] / "docs/reproduce.md").read_text()
    source, commands = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    (tmp_path / "fit.py").write_text(source)
    env = engine.env | {"PATH": f"{Path(FLUKSIO).parent}:{engine.env['PATH']}"}

    done = subprocess.run(
        ["sh", "-c", commands], cwd=tmp_path, env=env, capture_output=True, text=True
    )

    assert done.stderr == ""
    for line in ("Code: the same", "Data: different", "Made by 1 run", "Would free 0 artifacts"):
        assert line in done.stdout
    assert ["*", "score", "20.0", "22.0"] in map(str.split, done.stdout.splitlines())
    assert (tmp_path / "then/fit.py").read_text() == source


def test_an_overridden_and_resumed_run_is_reproduced_from_the_beginning(engine, name, tmp_path):
    source = """
        import os, fluksio
        def process(start, gate, k):
            if not fluksio.load_checkpoint():
                fluksio.save_checkpoint(b"state")
                assert os.path.exists(gate)
            return {"y": start * k}
    """
    nodes = [
        node("first", "def process(): return {'start': 2}", [], ["start"], cache=False),
        node("fit", source, ["start", "gate:str"], ["y"], params={"k": 1}),
    ]
    engine.publish(name, nodes, {"gate:str": str(tmp_path / "gate")})
    failed = engine.run(name, **{"fit.k": 5})
    (tmp_path / "gate").touch()
    run = RunHandle(engine.client, engine.client.resume(failed.id)).wait(PATIENCE)

    again, report = reproduced(engine, run)

    assert (again.result["y"], again["params"]["fit.k"]) == (10, 5)
    assert (report["same"]["result"], report["same"]["code"]) == (True, None)
    (resumed,) = report["unknown"]
    assert "fit went on from a checkpoint" in resumed
