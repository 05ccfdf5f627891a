"""Runs that give much: series, artifacts, results and logs."""

from collections.abc import Iterator
from typing import Any

from bench import flows, seeding
from bench.flows import Document, Node, port
from bench.large.ways import Bench, Timings, Ways
from bench.measuring import poll
from fluksio_core.runs.series import SETTLED

SERIES = """
def process(x):
    for step in range(1000):
        yield {"stats": {f"layer_{n}": step / (n + 1) for n in range(200)}}
    return {"y": x}
"""
STREAMING = """
import itertools, time
def process(x):
    for step in itertools.count():
        yield {"loss": x + 1 / (step + 1)}
        time.sleep(0.01)
"""
ARTIFACTS = """
import fluksio
def process(x):
    for n in range(10_000):
        fluksio.save_artifact(b"%d of %d" % (n, x), f"part_{n}.txt")
    return {"y": x}
"""
RESULT = "def process(x):\n    return {'y': {f'class_{n}': n / 7 for n in range(6500)}}\n"
LOGS = """
def process(x):
    for n in range(1_000_000):
        print("line", n)
    return {"y": x}
"""
LOSS = port("loss", "float", stream=True)
MONTH = 30 * 86_400


def publish(ways: Ways, source: str, *provides: Document) -> None:
    flows.publish(ways.api, "work", [Node("work", source, "x", list(provides))])


def exporting(ways: Ways, work: str, table: str, rows: int, **selectors: str) -> Timings:
    query = "&".join(f"{name}={value}" for name, value in selectors.items())
    flags = [word for name, value in selectors.items() for word in (f"--{name}", value)]
    file = ways.engine.folder / "export.csv"
    return Timings(
        work,
        http=ways.http(f"/runs/export/{table}?{query}", lambda text: text.count(b"\n") == rows + 1),
        client=ways.time(
            lambda: sum(1 for _ in ways.sdk.export_rows(table, **selectors)), rows.__eq__
        ),
        cli=ways.time(
            lambda: ways.command("export", table, *flags, "-o", file.name),
            lambda _: file.read_bytes().count(b"\n") == rows + 1,
        ),
    )


def many_series(bench: Bench) -> Iterator[Timings]:
    with bench.serving() as ways:
        what = "200 series of 1,000 points"
        publish(ways, SERIES, port("stats", "record", stream=True), port("y"))
        yield ways.running(f"{what}: run", "work", lambda run: True)
        run = ways.newest()
        yield Timings(
            f"{what}: read them",
            http=ways.http(f"/runs/{run}/metrics", lambda points: len(points) == 200_000),
            client=ways.time(lambda: ways.sdk.metrics(run), lambda points: len(points) == 200_000),
            browser=ways.browser(f"/runs/{run}", "layer_0"),
        )


def long_curve(bench: Bench) -> Iterator[Timings]:
    """In the short chunks that so slow an emitter leaves."""
    with bench.serving() as ways:
        what = "a point a second for 30 days"
        publish(ways, "def process(x):\n    return {'y': x}\n", port("y"))
        run = flows.run_to_result(ways.api, "work", 0)["id"]
        with seeding.store_of(ways.engine) as database:
            seeding.add_series_to_all(
                database, [run], "work.loss", seeding.noisy_curve(MONTH), SETTLED
            )
        yield Timings(
            f"{what}: chart",
            http=ways.http(
                f"/runs/series/curves?ids={run}&metric=loss",
                lambda c: c["lines"][0]["count"] == MONTH,
            ),
            client=ways.time(
                lambda: ways.sdk.metrics(run, stride=1000), lambda p: len(p) == MONTH // 1000
            ),
            browser=ways.browser(f"/runs/{run}", f"{MONTH:,}"),
        )
        yield exporting(ways, f"{what}: export", "metrics", MONTH, flow="work")


def streaming(bench: Bench) -> Iterator[Timings]:
    with bench.serving("--max-runs", "51") as ways:
        what = "50 runs of 100 points a second"
        publish(ways, STREAMING, LOSS)
        flows.publish(
            ways.api,
            "empty",
            [Node("echo", "def process(x):\n    return {'y': x}\n", "x", [port("y")])],
        )
        runs = ways.sdk.sweep("work", [{"params": {"x": x}} for x in range(50)])
        ids, group = ",".join(run.id for run in runs), runs[0]["group_id"]

        def all_drawn(curves: Any) -> bool:
            return all(
                len(line.get("points") or line.get("xs") or ()) > 100 for line in curves["lines"]
            )

        poll(lambda: all_drawn(ways.sdk.compare([ids], "loss")), pause=0.5, waiting_for="points")
        yield Timings(
            f"{what}: compare them",
            http=ways.http(f"/runs/series/curves?ids={ids}&metric=loss", all_drawn),
            client=ways.time(lambda: ways.sdk.compare([ids], "loss"), all_drawn),
            cli=ways.cli("runs", "--group", group, "--limit", "50", prints=runs[0].id),
            browser=ways.browser(f"/compare?group={group}", "loss"),
        )
        yield ways.running(f"{what}: another run", "empty", lambda run: True)
        ways.sdk.cancel_group(group)


def many_artifacts(bench: Bench) -> Iterator[Timings]:
    def listed(run: Any) -> bool:
        return len(run["artifacts"]) == 10_000

    with bench.serving() as ways:
        what = "10,000 small artifacts"
        publish(ways, ARTIFACTS, port("y"))
        new = ways.time(
            lambda: flows.run_to_result(ways.api, "work", 0, pause=0.05), listed, once=True
        )
        yield Timings(f"{what}: save them", http=new)
        yield ways.running(f"{what}: save them again", "work", listed)
        yield ways.running(f"{what}: run, cached", "work", listed, "--wait")
        yield ways.showing(f"{what}: show the run", ways.newest(), listed, "part_0.txt")
        yield Timings(
            f"{what}: gc",
            http=ways.time(lambda: ways.api.send("POST", "/gc", {"older_than": 0}), bool),
            client=ways.time(lambda: ways.sdk.gc(older_than=0), bool),
            cli=ways.cli("gc", prints=""),
        )


def large_result(bench: Bench) -> Iterator[Timings]:
    def whole(run: Any) -> bool:
        return len(run["result"]["y"]) == 6500

    with bench.serving() as ways:
        what = "a 200 KB result of 6,500 numbers"
        publish(ways, RESULT, port("y", "record"))
        yield ways.running(f"{what}: run", "work", whole)
        yield ways.showing(f"{what}: show the run", ways.newest(), whole, "class_0")
        for run in ways.sdk.sweep("work", [{"params": {"x": x}} for x in range(50)]):
            run.wait()
        yield Timings(
            f"{what}: list 50 such",
            http=ways.http("/runs/table", lambda table: len(table["runs"]) == 50),
            client=ways.time(
                lambda: ways.sdk.runs(limit=50, sort="metric.y.class_7"),
                lambda runs: len(runs) == 50,
            ),
            cli=ways.cli("runs", "--limit", "50", prints=ways.newest()),
            browser=ways.browser("/runs", ways.newest()[:6]),
        )


def long_log(bench: Bench) -> Iterator[Timings]:
    def ends(run: Any) -> bool:
        return bool(run["nodes"][0]["logs"].endswith("line 999999\n"))

    with bench.serving() as ways:
        publish(ways, LOGS, port("y"))
        yield ways.running("a million log lines: run", "work", ends)
        shown = ways.showing("a million log lines: read them", run := ways.newest(), ends, "work")
        shown.cli = ways.cli("logs", run, prints="line 999999")
        yield shown
