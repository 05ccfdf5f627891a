"""What code does that was written with no thought of Fluksio."""

import subprocess

import pytest

from fluksio.cli import VERBS
from harness import cli, node, nodes_of, stream, values_of, write_files
from living import House

SCRIPT = """
    import argparse, logging, pathlib, sys
    from fluksio import Flow, node

    logging.basicConfig(level=logging.INFO, filename="project.log")
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    pathlib.Path(sys.argv[0]).with_suffix(".args")  # as Hugging Face's parser does

    @node(provides="chosen")
    def choose():
        logging.info("choosing")
        return arguments.seed

    Flow("script", nodes=[choose])
"""
COUNTING = """
    import multiprocessing, sys, fluksio, joblib
    def count(start, *unused):
        for number in range(start, start + 500):
            fluksio.emit(number=number)
        fluksio.save_artifact(str(start).encode(), f"from{start}")
    def apart(method, target, *arguments):
        child = multiprocessing.get_context(method).Process(target=target, args=arguments)
        child.start()
        count(arguments[0] + 500)
        child.join()
    def grandchild(start):
        apart("spawn", count, start + 1000)
    def process():
        fluksio.emit(number=-1)
"""
JOBLIB = "joblib.Parallel(2)(joblib.delayed(count)(n) for n in range(0, 2000, 500))"
WAYS = {
    "spawn": "apart('spawn', count, 0, sys.argv); apart('spawn', count, 1000)",
    "forkserver": "apart('forkserver', count, 0); apart('forkserver', count, 1000)",
    "other argv": "sys.argv = ['train.py']; apart('spawn', count, 0); apart('spawn', count, 1000)",
    "nested": "count(0); apart('spawn', grandchild, 0)",
    "joblib": JOBLIB,
    "joblib, other argv": f"sys.argv = ['train.py']; {JOBLIB}",
}


def test_a_module_gets_neither_the_arguments_nor_the_log_of_the_command(tmp_path):
    write_files(tmp_path, {"train.py": SCRIPT})

    done = cli("run", "script", "--seed", "7", "--wait", cwd=tmp_path)

    assert done.returncode == 0 and '{"chosen": 1' in done.stdout, done.stderr
    assert (tmp_path / "project.log").read_text() == "INFO:root:choosing\n"


@pytest.mark.parametrize("way", WAYS)
def test_spawned_children_emit_and_save(engine, way):
    run = engine.execute(engine.single(f"{COUNTING}        {WAYS[way]}", [stream("number:int")]))

    assert (run["status_reason"], run["nodes"][0]["logs"]) == ("", "")
    assert sorted(values_of(run, "number")) == list(range(-1, 2000))
    assert run.download("from1000") == b"1000"


def test_a_live_node_hears_its_spawned_child(engine, name):
    source = """
        import multiprocessing, fluksio
        def double(x):
            fluksio.emit(y=2 * x)
        def process(x):
            child = multiprocessing.get_context("spawn").Process(target=double, args=(x,))
            child.start()
            child.join()
    """
    house = House(engine, name, [node("work", source, ["x"], ["y"])], {"x": None})

    house.post(x=4)

    house.reaches(y=8)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_that_is_left_behind_adds_nothing_to_the_next_node(engine, name, method):
    leaving = f"""
        import multiprocessing, time, fluksio
        def chatter(started):
            while True:
                fluksio.emit(noise=1.0)
                started.set()
                time.sleep(0.001)
        def process():
            context = multiprocessing.get_context("{method}")
            started = context.Event()
            context.Process(target=chatter, args=(started,), daemon=True).start()
            started.wait()
    """
    after = "import time\ndef process(noise):\n    time.sleep(0.1)\n    yield {'loss': 2.0}"
    nodes = [
        node("a", leaving, [], [stream("noise")]),
        node("b", after, ["noise"], [stream("loss")]),
    ]
    # The cache has reasons of its own to part the two.
    nodes = [each | {"cache": False} for each in nodes]

    assert values_of(engine.execute(engine.publish(name, nodes)), "loss") == [2.0]


def test_a_record_may_have_numpy_keys(engine):
    source = """
        import numpy
        def process():
            return {"counts": [dict(zip(*numpy.unique([3, 5, 3], return_counts=True)))]}
    """

    assert engine.result(engine.single(source, ["counts:list"])) == {"counts": [{"3": 2, "5": 1}]}


def test_a_reason_has_the_first_words_of_a_message_that_opens_with_a_blank_line(engine):
    source = r"def process(): raise ValueError('\nAll the 4 fits failed.\nDetails')"

    run = engine.execute(engine.single(source))

    assert run["status_reason"].endswith("ValueError: All the 4 fits failed.")
    assert "Details" in nodes_of(run)["work"]["error"]


@pytest.mark.parametrize(
    "files",
    [
        {".config/git/ignore": "local_*.py"},
        {".gitconfig": "[core]\nexcludesFile = ~/mine", "mine": "local_*.py"},
        {".gitconfig": "[include]\npath = more", "more": "[core]\nexcludesfile = ~/mine"}
        | {"mine": "local_*.py"},
    ],
    ids=["default", "named", "included"],
)
def test_what_the_user_has_git_ignore_everywhere_stays_behind(serve, tmp_path, files):
    home, project = tmp_path / "home", tmp_path / "project"
    write_files(home, files)
    write_files(project, {"train.py": SCRIPT, ".gitignore": "!local_kept.py"})
    write_files(project, dict.fromkeys(["local_keys.py", "local_kept.py"], ""))
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    user = {"HOME": str(home), "XDG_CONFIG_HOME": ""}
    engine = serve(env=user)
    assert cli("sync", cwd=project, env=engine.env | user).returncode == 0

    engine.client.checkout(engine.run("script").id, tmp_path / "out")

    assert sorted(path.name for path in tmp_path.glob("out/*.py")) == ["local_kept.py", "train.py"]


def test_help_lists_the_verbs_of_plugins_by_name(tmp_path):
    lines = cli("--help", cwd=tmp_path).stdout.splitlines()[2:]

    own, added = (
        [line.split()[0] for line in part] for part in (lines[: len(VERBS)], lines[len(VERBS) :])
    )
    assert own == list(VERBS) and "search" in added and added == sorted(added)
