"""A warm run behaves as if a new interpreter ran it."""

import os
import random
import signal

import numpy as np
import psutil
import pytest

from harness import PATIENCE, Served, eventually, is_alive, node, printed, write_files

LIBRARIES = {
    "moody.py": """
        import os
        MODE, IMPORTED_BY = os.environ.get("MOODY", "unset"), os.getpid()
        registry = []
    """,
    "dice.py": """
        import random
        import numpy as np
        kinds = (random.Random, np.random.default_rng, np.random.RandomState)
        unseeded, seeded = [kind() for kind in kinds], [kind(5) for kind in kinds]
        seeded += [kinds[0](), kinds[2]()]
        seeded[-2].seed(5), seeded[-1].seed(5)
    """,
    "busy.py": """
        import queue, threading
        questions, answers = queue.Queue(), queue.Queue()
        def answer():
            while True:
                answers.put(2 * questions.get())
        threading.Thread(target=answer, daemon=True).start()
    """,
}
DRAWING = """
    import random
    import numpy as np
    def process(**inputs):
        return {"%s": [random.random(), np.random.rand()]}
"""


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    installed = tmp_path_factory.mktemp("libraries") / "site-packages"
    write_files(installed, LIBRARIES)
    served = Served(tmp_path_factory.mktemp("engine"), env={"PYTHONPATH": str(installed)})
    yield served
    served.stop()


def draws(seed):
    return [random.Random(seed).random(), np.random.RandomState(seed).rand()]


def test_nothing_is_left_from_another_run(engine):
    source = """
        import builtins, os, signal, sys, moody
        calls = []
        def process():
            seen = [len(calls), len(moody.registry), os.environ.get("LEFT"), os.getcwd(),
                    hasattr(builtins, "left"), "left" in sys.path, os.umask(0o777),
                    signal.signal(signal.SIGUSR1, signal.SIG_IGN)]
            calls.append(1), moody.registry.append(1), sys.path.append("left"), os.chdir("/")
            os.environ["LEFT"] = builtins.left = "behind"
            return {"seen": seen, "warm": moody.IMPORTED_BY != os.getpid()}
    """
    flow = engine.single(source, ["seen:list", "warm:bool"])
    first, *later = (engine.result(flow) for _ in range(4))
    assert first["seen"][:6] == [0, 0, None, str(engine.folder), False, False]
    assert later == [{"seen": first["seen"], "warm": True}] * 3


def test_unseeded_runs_draw_different_numbers_while_warm(engine):
    flow = engine.single(DRAWING % "drawn", ["drawn:list"])
    engine.result(flow, seed=1)
    numbers = [number for _ in range(6) for number in engine.result(flow)["drawn"]]
    assert len(set(numbers)) == 12


def test_a_librarys_own_generators_repeat_only_if_it_seeded_them(engine):
    source = """
        import dice
        def process():
            return {name: [g.random() for g in vars(dice)[name]] for name in ("unseeded", "seeded")}
    """
    flow = engine.single(source, ["unseeded:list", "seeded:list"])
    results = [engine.result(flow) for _ in range(4)]
    assert len({number for result in results for number in result["unseeded"]}) == 12
    assert [result["seeded"] for result in results] == [results[0]["seeded"]] * 4


def test_a_seed_starts_every_node_cold_and_warm(engine, name):
    nodes = [node("a", DRAWING % "a", [], ["a:list"])]
    nodes.append(node("b", DRAWING % "b", ["a:list"], ["b:list"]))
    engine.publish(name, nodes)
    for seed in (7, 7, 0, 7):
        assert engine.result(name, seed=seed) == {"a": draws(seed), "b": draws(seed)}
    extremes = [engine.result(name, seed=seed)["a"] for seed in (-7, 2**32 + 7, -(2**63), -7)]
    assert extremes[0] == extremes[3]
    assert len({number for drawn in [draws(7), *extremes] for number in drawn}) == 8


def test_a_library_imported_inside_the_function_is_seeded(engine):
    source = "def process():\n    import numpy\n    return {'drawn': numpy.random.rand()}"
    flow = engine.single(source, ["drawn"])
    assert [engine.result(flow, seed=3)["drawn"] for _ in range(3)] == [draws(3)[1]] * 3


def test_a_seed_input_concerns_only_the_nodes_that_require_it(engine, name):
    nodes = [node("a", DRAWING % "a", ["seed:int"], ["a:list"])]
    nodes.append(node("b", DRAWING % "b", ["a:list"], ["b:list"]))
    engine.publish(name, nodes, {"seed:int": 1})
    given = [({}, None), ({}, 5), ({"seed": 5}, 9)]
    runs = [engine.client.submit(name, *pair, no_cache=True).wait(PATIENCE) for pair in given]
    assert [(run["seed"], run["params"]["seed"]) for run in runs] == [(1, 1), (5, 5), (5, 5)]
    assert [run.result["a"] for run in runs] == [draws(1), draws(5), draws(5)]
    assert not set(runs[1].result["b"]) & set(runs[2].result["b"])


@pytest.mark.parametrize(
    "source",
    [
        "import os\n{write}\nimport moody\ndef process(): return {{'mode': moody.MODE}}",
        "import os\ndef process():\n  {write}\n  import moody\n  return dict(mode=moody.MODE)",
        "import os\n{write}\ndef process():\n    import moody\n    return {{'mode': moody.MODE}}",
        "import os\n{write}\nimport moody\nassert moody.MODE == {mode!r}\n"
        "def process(): return {{'mode': moody.MODE}}",
    ],
    ids=["at the top", "in the function", "a late import", "checked while loading"],
)
def test_a_variable_set_before_an_import_is_obeyed_as_it_is_edited(engine, source):
    flow = engine.single("", ["mode:str"])
    for mode in ("unset", "one", "two", "one", "unset"):
        write = "pass" if mode == "unset" else f"os.environ['MOODY'] = {mode!r}"
        engine.client.put_source(flow, "work", source.format(write=write, mode=mode))
        engine.client.publish(flow)
        assert [engine.result(flow)["mode"] for _ in range(3)] == [mode] * 3


@pytest.mark.parametrize(
    "write", ["os.environ['MOODY'] = mode", "settings = os.environ; settings['MOODY'] = mode"]
)
def test_a_variable_set_from_an_input_is_obeyed(engine, write):
    source = f"""
        import os
        def process(mode):
            if mode != "unset":
                {write}
            import moody
            return {{"seen": moody.MODE}}
    """
    flow, modes = (
        engine.single(source, ["seen:str"], {"mode:str": ""}),
        ["unset", "a", "b", "unset"],
    )
    assert [engine.result(flow, mode=mode)["seen"] for mode in modes] == modes


def test_a_variable_set_after_an_import_comes_too_late_as_in_a_script(engine):
    source = "import os, moody\nos.environ['MOODY'] = 'late'\ndef process(): return moody.MODE"
    flow = engine.single(source, ["mode:str"], bare=True)
    assert [engine.result(flow)["mode"] for _ in range(3)] == ["unset"] * 3


def test_a_thread_that_a_library_starts_at_import_is_there_in_every_run(engine):
    source = """
        import busy
        def process():
            busy.questions.put(21)
            return {"answer": busy.answers.get(timeout=20)}
    """
    flow = engine.single(source, ["answer:int"])
    assert [engine.result(flow) for _ in range(3)] == [{"answer": 42}] * 3


def test_an_upgraded_library_is_imported_afresh(serve, tmp_path):
    installed = tmp_path / "site-packages"
    write_files(installed, {"versioned.py": "VERSION = 1"})
    engine = serve(env={"PYTHONPATH": str(installed)})
    source = "import versioned\ndef process(): return versioned.VERSION"
    flow = engine.single(source, ["version:int"], bare=True)
    assert [engine.result(flow)["version"] for _ in range(2)] == [1, 1]
    (installed / "versioned.py").unlink()
    write_files(installed, {"versioned.py": "VERSION = 22"})
    assert engine.result(flow) == {"version": 22}


@pytest.mark.parametrize(
    "body",
    [
        "atexit.register(path.write_text, 'kept')",
        "global file; file = path.open('w'); file.write('kept')",
        "threading.Timer(0.2, path.write_text, ['kept']).start()",
    ],
)
def test_what_an_exiting_script_finishes_is_done_before_the_run_ends(engine, tmp_path, body):
    source = f"""
        import atexit, pathlib, threading
        def process(target):
            path = pathlib.Path(target)
            {body}
    """
    flow = engine.single(source, inputs={"target:str": ""})
    for path in (tmp_path / "cold", tmp_path / "warm"):
        engine.result(flow, target=str(path))
        assert path.read_text() == "kept"


def test_idle_templates_that_are_killed_are_replaced(serve):
    engine = serve()
    flow = engine.single("import fractions\ndef process(): return {'x': 1}", ["x"])
    assert engine.result(flow) == engine.result(flow) == {"x": 1}
    for template in psutil.Process(engine.process.pid).children():
        template.kill()
        eventually(lambda template=template: not is_alive(template.pid))
    assert engine.result(flow) == engine.result(flow) == {"x": 1}


def test_a_template_killed_during_a_run_fails_it_and_leaves_nothing(serve):
    engine = serve()
    source = """
        import os, subprocess, time
        def process(seconds):
            child = subprocess.Popen(["sleep", "60"])
            print(os.getppid(), os.getpid(), child.pid, "up")
            time.sleep(seconds)
    """
    flow = engine.single(source, inputs={"seconds": 600})
    run = engine.start(flow)
    template, *started = map(int, printed(run, "up").split()[:3])
    os.kill(template, signal.SIGKILL)
    assert "process was lost" in run.wait(PATIENCE)["status_reason"]
    eventually(lambda: not any(map(is_alive, started)), 10)
    assert engine.execute(flow, seconds=0).status == "ok"
