"""Over random edits and runs, the cache answers exactly as executing does."""

import random

import pytest

FILES = {
    "flows.py": """
        from fluksio import Flow, Port
        from loading import load
        from training import fit, score

        inputs = [Port("path", "str", initial="data/a.txt"), Port("lr", initial=1.0)]
        flow = Flow(NAME, nodes=[load, fit, score], inputs=inputs)
    """,
    "loading.py": """
        import os
        from fluksio import node
        from lib import table

        @node(requires="path", provides="rows")
        def load(path):
            extra = float(open("extra").read()) if os.path.exists("ex" + "tra") else 0
            return (float(open(path).read()) + extra + table.BASE + len(os.listdir("more"))) % 3
    """,
    "training.py": """
        import importlib, random
        from fluksio import Port, node
        from lib import table

        @node(requires=["rows", "lr"], provides=[Port("loss", stream=True), "weight"])
        def fit(rows, lr):
            from lib.maths import scale
            for step in range(2):
                yield {"loss": rows / (step + lr)}
            return {"weight": scale(rows * lr) + table.BASE + random.random()}

        @node(requires="weight", provides="score")
        def score(weight):
            return weight + importlib.import_module("plug" + "in").BONUS
    """,
    "lib/__init__.py": "",
    "lib/table.py": "BASE = float(open('ba' + 'se').read())",
    "more/0": "",
}
EDITS = {
    "lib/maths.py": "from .deep import K\ndef scale(x): return x * K + {}",
    "lib/deep.py": "K = {}",
    "plugin.py": "BONUS = {}",
    "unrelated.py": "X = {}",
    "base": "{}",
    "data/a.txt": "{}",
    "data/b.txt": "{}",
}
OPTIONAL = ["extra", "more/1", "more/2"]


def outcome(run):
    return run.result, [(point["step"], point["value"]) for point in run.metrics()]


@pytest.mark.parametrize("seed", range(4))
def test_a_cached_run_equals_an_uncached_one_and_an_unchanged_project_hits(project, seed):
    choose = random.Random(seed)
    project.sync(FILES | {path: text.format(1) for path, text in EDITS.items()})
    statuses = []
    for _ in range(25):
        for path in choose.sample([*EDITS, *OPTIONAL], choose.randint(0, 2)):
            if path in OPTIONAL and (project.folder / path).exists():
                (project.folder / path).unlink()
            else:
                project.write({path: EDITS.get(path, "{}").format(choose.randint(1, 3))})
        path = choose.choice(["data/a.txt", "data/b.txt"])
        arguments = {"path": path, "lr": choose.choice([1.0, 2.0]), "seed": choose.choice([1, 2])}

        cached = project.run(**arguments)
        project.hit(**arguments)
        executed = project.run(**arguments, no_cache=True)

        assert outcome(cached) == outcome(executed)
        project.engine.client.delete(executed.id)  # or it would refresh what is under test
        statuses += [record["status"] for record in cached["nodes"]]
    assert {"ok", "cached"} == set(statuses)
