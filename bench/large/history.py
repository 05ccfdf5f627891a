"""Long histories, on SQLite and on PostgreSQL."""

import random
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

from bench import flows, seeding
from bench.flows import Document
from bench.large.outputs import exporting
from bench.large.ways import Bench, Timings, Ways
from bench.services import PostgreSQL
from bench.work.reading import HISTORY, SWEEP, past_run
from bench.work.runs import EMPTY_NODE
from fluksio_core.store.database import Database

POINTS, DELETED = 1000, 10_000
WHERE = "param.lr < 0.01 and metric.score > 0.9"


def _seed(ways: Ways, url: str, changes: list[Document]) -> list[str]:
    flows.publish(ways.api, "train", [EMPTY_NODE])
    model, curve = flows.run_to_result(ways.api, "train", 1)["id"], seeding.noisy_curve(POINTS)
    with closing(Database(url, ways.engine.folder / ".fluksio" / "fluksio.sqlite")) as database:
        ids = seeding.add_runs(database, model, changes)
        for start in range(0, len(ids), 1000):
            seeding.add_series_to_all(database, ids[start : start + 1000], "train.loss", curve)
    ways.sdk.delete(model)
    return ids


@contextmanager
def _serving(bench: Bench, database: str) -> Iterator[tuple[Ways, str]]:
    if database == "SQLite":
        with bench.serving() as ways:
            yield ways, ""
    else:
        with PostgreSQL() as server, bench.serving("--database", server.url()) as ways:
            yield ways, server.url()


def _history(bench: Bench, database: str) -> Iterator[Timings]:
    draw, what = random.Random(0), f"100,000 runs, 100 million points, {database}"
    history = [past_run(number, draw) for number in range(HISTORY)]
    matching = [r for r in history if r["params"]["lr"] < 0.01 and r["result"]["score"] > 0.9]
    best, group = max(run["result"]["score"] for run in matching), history[HISTORY // 2]["group_id"]

    def best_first(runs: Any) -> bool:
        return bool(runs[0]["result"]["score"] == best)

    with _serving(bench, database) as (ways, url):
        ids = _seed(ways, url, history)
        sdk, newest, sweep = ways.sdk, ids[-1], ",".join(ids[HISTORY // 2 :][:SWEEP])
        first = ways.time(lambda: ways.api.get("/runs/table?where=seed=1"), bool, once=True)
        yield Timings(f"{what}: index them all, as after an upgrade", http=first)
        yield Timings(
            f"{what}: list",
            http=ways.http("/runs", lambda runs: runs[0]["id"] == newest),
            client=ways.time(sdk.runs, lambda runs: runs[0]["id"] == newest),
            cli=ways.cli("runs", prints=newest),
            browser=ways.browser("/runs", newest[:6]),
        )
        top, query = (
            sdk.runs(where=WHERE, sort="metric.score")[0]["id"],
            f"where={quote(WHERE)}&sort=metric.score",
        )
        yield Timings(
            f"{what}: filter and sort",
            http=ways.http(f"/runs?{query}&results=true", best_first),
            client=ways.time(
                lambda: sdk.runs(where=WHERE, sort="metric.score", results=True), best_first
            ),
            cli=ways.cli("runs", "--where", WHERE, "--sort", "metric.score", prints=top),
            browser=ways.browser(f"/runs?{query}", top[:6]),
        )
        yield ways.showing(f"{what}: show one", ids[5], lambda run: run["id"] == ids[5], "loss")
        yield Timings(
            f"{what}: overview and names of series",
            http=ways.http("/runs/metrics/names", ["train.loss"].__eq__),
            client=ways.time(sdk.overview, lambda flows: flows[0]["runs"] == HISTORY),
            cli=ways.cli("status", prints="train"),
            browser=ways.browser("/flows", "train"),
        )
        yield Timings(
            f"{what}: compare a sweep of {SWEEP}",
            http=ways.http(
                f"/runs/series/curves?ids={sweep}&metric=loss", lambda c: len(c["lines"]) == SWEEP
            ),
            client=ways.time(
                lambda: sdk.compare([sweep], "loss"), lambda c: len(c["lines"]) == SWEEP
            ),
            browser=ways.browser(f"/compare?group={group}", "loss"),
        )
        yield exporting(ways, f"{what}: export its points", "metrics", SWEEP * POINTS, group=group)
        yield exporting(ways, f"{what}: export every run", "runs", HISTORY, flow="train")
        yield Timings(f"{what}: gc", cli=ways.cli("gc", prints=""))
        yield ways.running(f"{what}: one more run", "train", lambda run: True)


def on_sqlite(bench: Bench) -> Iterator[Timings]:
    return _history(bench, "SQLite")


def on_postgresql(bench: Bench) -> Iterator[Timings]:
    return _history(bench, "PostgreSQL")


def deleting(bench: Bench) -> Iterator[Timings]:
    changes = [{"flow": f"f{n % 3}", "params": {"x": n}, "result": {}} for n in range(3 * DELETED)]
    for database in ("SQLite", "PostgreSQL"):
        with _serving(bench, database) as (ways, url):
            _seed(ways, url, changes)
            yield _delete_each_way(ways, f"delete 10,000 runs of 1,000 points, {database}")


def _delete_each_way(ways: Ways, work: str) -> Timings:
    api, sdk = ways.api, ways.sdk
    return Timings(
        work,
        http=ways.time(
            lambda: api.send("DELETE", "/runs?flow=f0", None)["count"], DELETED.__eq__, once=True
        ),
        client=ways.time(lambda: sdk.delete_runs("f1"), DELETED.__eq__, once=True),
        cli=ways.time(
            lambda: ways.command("delete", "--flow", "f2"), lambda _: not sdk.runs(), once=True
        ),
    )
