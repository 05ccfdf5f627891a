"""What the stage cache costs as the history and the project grow."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager

from bench import flows
from bench.commands import run_command, write_files
from bench.engine import Engine, serving
from bench.measuring import Side, expect, median, timed
from bench.work.runs import EMPTY_NODE

SHORT_HISTORY, LONG_HISTORY = 100, 100_000
MODULES = 500
FUNCTIONS = 10

PIPELINE = """
from fluksio import Flow, Port, node

import parts.part_0


@node(requires="x", provides=Port("y", "int"))
def total(x):
    return x + parts.part_0.count()


project = Flow("project", nodes=[total], inputs=[Port("x", "int", initial=0)], outputs=["y"])
"""


def long_history_against_short(side: Side) -> float:
    return hit_in_history(side, LONG_HISTORY) / hit_in_history(side, SHORT_HISTORY)


def hit_in_history(side: Side, length: int) -> float:
    with serving(side) as engine:
        flows.publish(engine.api, "empty", [EMPTY_NODE])
        first = flows.run_to_result(engine.api, "empty", 1)
        repeat_in_history(engine, first["id"], length - 1)
        # A filter waits for the index, which a real history fills as it grows.
        newest = engine.api.get("/runs?where=param.x=1&limit=1")
        expect("newest run", [run["id"] for run in newest], [f"copy-{length - 2}"])

        def sample(_: int) -> float:
            seconds, run = timed(lambda: flows.run_to_result(engine.api, "empty", 1))
            flows.check_run(run, {"y": 1}, node_status="cached")
            expect("source of the hit", run["nodes"][0]["cached_from"], first["id"])
            return seconds

        return median(side, sample, repeats=60, warmups=10)


def repeat_in_history(engine: Engine, run_id: str, count: int) -> None:
    """Record copies of a run, each under a key of its own."""
    from sqlalchemy import select

    from fluksio_cache.entries import entries
    from fluksio_core.store.database import Database
    from fluksio_core.store.tables import run_nodes, runs

    keys = [hashlib.sha256(b"%d" % number).hexdigest() for number in range(count)]
    tables = [
        (runs, "id", ["params_digest"]),
        (run_nodes, "run_id", ["cache_key"]),
        (entries, "run_id", ["key", "arguments"]),
    ]
    with closing(Database("", engine.folder / ".fluksio" / "fluksio.sqlite")) as database:
        for table, id_column, key_columns in tables:
            (row,) = database.all(select(table).where(table.c[id_column] == run_id))
            row.pop("seq", None)
            copies = [
                row | {id_column: f"copy-{number}"} | dict.fromkeys(key_columns, key)
                for number, key in enumerate(keys)
            ]
            if table is runs:
                copies = [copy | {"seq": 2 + number} for number, copy in enumerate(copies)]
            with database.write() as transaction:
                transaction.upsert(table, copies)


def large_project_on_a_hit(side: Side) -> float:
    return hit_in_project(side, MODULES) - hit_in_project(side, 1)


def hit_in_project(side: Side, modules: int) -> float:
    with project_of(side, modules) as engine:
        time_project(engine, modules, 0, "ok")
        return median(side, lambda _: time_project(engine, modules, 0, "cached"), repeats=30)


def large_project_executed(side: Side) -> float:
    """This includes importing every module, as a script would."""
    with project_of(side, MODULES) as engine:
        return median(side, lambda x: time_project(engine, MODULES, x, "ok"), repeats=10, warmups=2)


@contextmanager
def project_of(side: Side, modules: int) -> Iterator[Engine]:
    with serving(side) as engine:
        parts = {f"parts/part_{number}.py": part(number, modules) for number in range(modules)}
        write_files(engine.folder, parts | {"parts/__init__.py": "", "pipeline.py": PIPELINE})
        run_command(side.executable, "sync", cwd=engine.folder)
        yield engine


def part(number: int, modules: int) -> str:
    """A module in a binary tree of imports, whose `count()` is the size of its subtree."""
    children = [f"part_{child}" for child in (2 * number + 1, 2 * number + 2) if child < modules]
    imports = [f"from parts import {child}\n" for child in children]
    functions = [
        f"def step_{index}(value):\n    return {{'field_{number}_{index}': value}}\n"
        for index in range(FUNCTIONS)
    ]
    total = " + ".join(["len(step_0(1))", *(f"{child}.count()" for child in children)])
    return "".join([*imports, *functions, f"def count():\n    return {total}\n"])


def time_project(engine: Engine, modules: int, x: int, node_status: str) -> float:
    seconds, run = timed(lambda: flows.run_to_result(engine.api, "project", x))
    flows.check_run(run, {"y": x + modules}, node_status=node_status)
    return seconds
