"""`Flow.submit()` from scripts and notebooks, whose nodes travel by cloudpickle."""

import json
import subprocess
import sys
import textwrap

import pytest

from harness import PATIENCE, write_files

PRELUDE = """
import json, os
from fluksio import Flow, Port, node

def flow_of(function, **details):
    declared = node(id="compute", provides=Port("value", "json"))(function)
    return Flow(os.environ["FLOW"], nodes=[declared], **details)

def report(*runs):
    print(json.dumps([run.wait(60).row for run in runs]))
"""
RICH = """
    import abc, dataclasses, enum, functools, typing

    T = typing.TypeVar("T")
    WORDS = {"alpha", "beta", "gamma", "delta", "epsilon"}

    class Mode(enum.Enum):
        FAST = 1
        SLOW = 2

    class Point(typing.NamedTuple):
        x: int

    @dataclasses.dataclass(frozen=True)
    class Config:
        size: int = 3
        modes: frozenset = frozenset(Mode)
        words: frozenset = frozenset(WORDS)
        tags: list = dataclasses.field(default_factory=list)

    class Base(abc.ABC, typing.Generic[T]):
        @abc.abstractmethod
        def score(self): ...

    class Model(Base):
        def score(self):
            return 10

    @functools.cache
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    CONFIG, OFFSET = Config(), 100

    Answer = typing.NewType("Answer", list)

    def compute() -> Answer:
        known = [word for word in sorted(WORDS) if word in {"alpha", "beta", "omega"}]
        total = Config().size + len(CONFIG.modes) + Model().score() + Point(fibonacci(6)).x
        return [known, total + OFFSET, Mode.FAST in CONFIG.modes]
"""


@pytest.fixture
def python(engine, name, tmp_path):
    """Runs code as a script, or with no file as a notebook does; gives what it printed as JSON."""

    def python(*parts, script=True, fails=False, **env):
        source = PRELUDE + "\n".join(map(textwrap.dedent, parts))
        if script:
            (tmp_path / "train.py").write_text(source)
        done = subprocess.run(
            [sys.executable, *(["train.py"] if script else ["-c", source])],
            cwd=tmp_path,
            env=engine.env | {"FLOW": name} | env,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE,
        )
        assert bool(done.returncode) == fails, done.stderr
        return done.stderr.splitlines()[-1] if fails else json.loads(done.stdout)

    return python


def values(runs):
    assert [run["status_reason"] for run in runs] == [""] * len(runs)
    return [run["result"]["value"] for run in runs]


def test_a_script_submits_its_flow_with_parameters_and_lists_its_runs(python, tmp_path):
    write_files(tmp_path, {"helper.py": "def square(x): return x * x"})
    source = """
        import fluksio
        from helper import square

        @node(requires="x", provides=[Port("loss", stream=True), "y"])
        def fit(x, plus=1):
            fluksio.emit(loss=0.5)
            return {"y": square(x) + plus}

        again = fluksio.use(fit, id="again", wire={"x": "y", "y": "z", "loss": "loss2"}, plus=0)
        flow = Flow(os.environ["FLOW"], nodes=[fit, again], inputs="x", outputs="z")
        run = flow.submit(x=2, seed=5, no_cache=True).wait(60)
        listed = [row["id"] for row in flow.runs()] == [run.id]
        print(json.dumps([run.result, run["seed"], run.metrics("loss")[0]["value"], listed]))
    """

    assert python(source) == [{"z": 25}, 5, 0.5, True]


@pytest.mark.parametrize("script", [True, False])
def test_unchanged_code_keeps_its_version_from_one_process_to_the_next(python, script):
    submit = "report(flow_of(compute).submit(), flow_of(compute).submit())"

    runs = [
        run for seed in "123" for run in python(RICH, submit, script=script, PYTHONHASHSEED=seed)
    ]

    assert values(runs) == [[["alpha", "beta"], 123, True]] * 6
    assert len({(run["flow_version"], run["code_digest"]) for run in runs}) == 1


def test_any_change_to_what_a_node_uses_changes_its_pickle(python):
    edits = [
        ("", ""),
        ('"epsilon"', '"zeta"'),
        ('"omega"', '"gamma"'),
        ("SLOW = 2", "SLOW = 3"),
        ("size: int = 3", "size: int = 4"),
        ("return 10", "return 11"),
        ("n < 2", "n < 3"),
        ("Config(), 100", "Config(), 100.0"),
    ]
    digest = "print(json.dumps(flow_of(compute).document()['nodes'][0]['pickle']['digest']))"

    assert len({python(RICH.replace(*edit), digest) for edit in edits}) == len(edits)


def test_classes_of_one_name_from_a_factory_stay_apart_within_a_run(python):
    source = """
        def make(number, requires):
            class Model:
                size = number

            @node(id=f"n{number}", requires=requires, provides=f"y{number}")
            def compute(**earlier):
                return Model.size

            return compute

        report(Flow(os.environ["FLOW"], nodes=[make(1, []), make(2, "y1")]).submit())
    """

    assert python(source)[0]["result"] == {"y1": 1, "y2": 2}


def test_queued_runs_keep_the_definition_that_they_were_submitted_with(python):
    source = """
        import time

        def wait_for_gate():
            while not os.path.exists("gate"):
                time.sleep(0.01)

        def compute():
            return wait_for_gate() or "old"

        runs = [flow_of(compute).submit(no_cache=True) for _ in range(6)]

        def compute():
            return "new"

        runs.append(flow_of(compute).submit())
        assert runs[5].refresh().status == "queued"
        open("gate", "w").close()
        report(*runs)
    """

    assert values(python(source, script=False)) == ["old"] * 6 + ["new"]


@pytest.mark.parametrize("script", [True, False])
def test_a_pool_in_a_node_reaches_the_helpers_of_its_script(python, script):
    source = """
        import dataclasses, multiprocessing

        @dataclasses.dataclass
        class Frame:
            size: int

        def encode(frame):
            return Frame(frame.size * 2)

        def compute():
            with multiprocessing.get_context("fork").Pool(2) as pool:
                return [frame.size for frame in pool.map(encode, map(Frame, range(3)))]

        report(flow_of(compute).submit())
    """

    assert values(python(source, script=script)) == [[0, 2, 4]]


def test_a_traceback_shows_the_lines_of_the_script(python):
    (run,) = python("def compute():\n    return {}['missing']", "report(flow_of(compute).submit())")

    assert 'train.py", line' in run["nodes"][0]["error"]
    assert "return {}['missing']" in run["nodes"][0]["error"]


def test_a_capture_that_cannot_be_pickled_is_named(python, engine, name):
    source = """
        import threading
        GUARD = threading.Lock()
        flow_of(lambda: GUARD.locked()).submit()
    """

    message = python(source, fails=True)

    assert "Node 'compute' refers to 'GUARD', which cannot be pickled" in message
    assert name not in [flow["name"] for flow in engine.client.flows()]


def test_a_pickle_from_another_python_is_refused(python, engine, name):
    python("report(flow_of(lambda: 1).submit())")
    document = engine.client.get_flow(name)["definition"]
    document["nodes"][0]["pickle"]["python"] = "3.8"
    engine.client.sync_flow(document)

    run = engine.run(name, no_cache=True)

    assert run.status == "error"
    assert "pickled on Python 3.8, and would run on 3." in run["status_reason"]
