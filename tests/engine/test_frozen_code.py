"""What is recorded is what ran: a project is read once, when its run starts."""

import shutil

import pytest

from harness import PATIENCE, printed, write_files

PIPELINE = """
    import multiprocessing, os, time
    from fluksio import Flow, Port, node

    def read_value():
        from parts import helper
        return helper.VALUE

    @node(requires=["gate"], provides=[Port("opened", "bool")])
    def wait(gate):
        print("waiting")
        while gate and not os.path.exists(gate):
            time.sleep(0.01)
        return {"opened": True}

    @node(requires=["opened", "method"], provides=[Port("value", "int"), Port("where", "list")])
    def read(opened, method):
        if method:
            with multiprocessing.get_context(method).Pool(1) as pool:
                value = pool.apply(read_value)
        else:
            value = read_value()
        return {"value": value, "where": [__file__, os.getcwd()]}

    inputs = [Port("gate", "str", initial=""), Port("method", "str", initial="")]
    flow = Flow("%s", nodes=[wait, read], inputs=inputs, outputs=["value", "where"])
"""


@pytest.fixture
def project(engine, name, tmp_path):
    folder = tmp_path / "project"
    files = {
        "pipeline.py": PIPELINE % name,
        "parts/__init__.py": "",
        "parts/helper.py": "VALUE = 1",
    }
    write_files(folder, files)
    engine.sync(folder)
    return folder


def test_file_and_working_directory_are_the_projects(engine, name, project):
    assert engine.result(name)["where"] == [str(project / "pipeline.py"), str(project)]


def test_an_edit_runs_without_a_sync_and_changes_the_digest(engine, name, project):
    runs = []
    for value in (1, 2, 1):
        write_files(project, {"parts/helper.py": f"VALUE = {value}"})
        runs.append(engine.execute(name))
    assert [run.result["value"] for run in runs] == [1, 2, 1]
    assert runs[0]["code_digest"] == runs[2]["code_digest"] != runs[1]["code_digest"]


@pytest.mark.parametrize("method", ["", "fork"])
@pytest.mark.parametrize("change", ["edit", "delete"])
def test_a_change_during_a_run_does_not_reach_it(engine, name, project, change, method):
    digest = engine.execute(name)["code_digest"]
    run = engine.start(name, gate=str(project / "gate"), method=method)
    printed(run, "waiting")
    if change == "edit":
        write_files(project, {"parts/helper.py": "VALUE = 2"})
    else:
        shutil.rmtree(project / "parts")
    (project / "gate").touch()
    assert run.wait(PATIENCE)["status_reason"] == ""
    assert (run.result["value"], run["code_digest"]) == (1, digest)


def test_a_project_removed_during_a_run_does_not_fail_it(engine, name, project, tmp_path):
    run = engine.start(name, gate=str(tmp_path / "gate"))
    printed(run, "waiting")
    project.rename(tmp_path / "elsewhere")
    (tmp_path / "gate").touch()
    assert run.wait(PATIENCE)["status_reason"] == ""
    assert run.result["value"] == 1


@pytest.mark.parametrize("method", ["", "spawn"])
def test_a_project_that_the_engine_cannot_see_runs_as_synced(engine, name, project, method):
    digest = engine.execute(name)["code_digest"]
    moved = project.rename(project.with_name("elsewhere"))
    write_files(moved, {"parts/helper.py": "VALUE = 2"})
    run = engine.execute(name, method=method)
    assert (run["status_reason"], run.result["value"], run["code_digest"]) == ("", 1, digest)
    file, cwd = run.result["where"]
    assert file == f"{cwd}/pipeline.py"


def test_a_broken_helper_fails_the_run_naming_file_and_line(engine, name, project):
    write_files(project, {"parts/helper.py": "\nVALUE = ("})
    (failure,) = engine.execute(name).failures
    assert f'File "{project}/parts/helper.py", line 2' in failure["error"]
    assert "SyntaxError" in failure["error"]


def test_a_spawned_interpreter_gets_the_frozen_code_too(engine, name, tmp_path):
    source = f"""
        import multiprocessing
        from fluksio import Flow, node
        import helper

        @node(provides="y")
        def work():
            open(helper.__file__, "w").write("def value(): return 2.0")
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return pool.apply(helper.value)

        flow = Flow({name!r}, nodes=[work])
    """
    write_files(tmp_path, {"flows.py": source, "helper.py": "def value(): return 1.0"})
    engine.sync(tmp_path)

    assert [engine.result(name)["y"] for _ in range(2)] == [1, 2]
