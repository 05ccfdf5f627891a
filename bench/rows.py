"""The table of rows. To add one, write a function in `bench.work` and list it here."""

from dataclasses import dataclass
from typing import Literal

from bench.measuring import Measure
from bench.work import (
    artifacts,
    cache,
    cli,
    digits,
    idle,
    kedro,
    live,
    query,
    reading,
    runs,
    scale,
    search,
    series,
    soak,
    trackers,
    workers,
)

Unit = Literal["seconds", "share", "bytes", "ratio", "rate"]


@dataclass(frozen=True)
class Rival:
    """Another tool from the peers' venv, measured in place of fluksio 0.1.6."""

    name: str
    measure: Measure


@dataclass(frozen=True)
class Row:
    """The goal is a `speedup` over the peer, or a `limit` for our own figure, or neither."""

    name: str
    work: str
    measure: Measure
    speedup: float | None = None
    limit: float | None = None
    unit: Unit = "seconds"
    rival: Rival | None = None
    floor: float | None = None
    """A goal that our own figure is to reach."""
    alone: bool = False
    """Whether the peer is left out."""


KEDRO = Rival("Kedro", kedro.run)

ROWS = [
    Row("submit", "submit accepted", runs.submit_accepted, speedup=3),
    Row("result", "submit to result, one empty node", runs.submit_to_result, speedup=4),
    Row("waited", "the same with `?wait=`, in place of polling", runs.submit_and_wait, alone=True),
    Row("chain", "a chain of 40 small nodes", runs.chain, speedup=5),
    Row("cached", "the same chain, all cached", runs.cached_chain, speedup=15),
    Row("sweep", "a sweep of 510 empty runs", runs.sweep, speedup=4),
    Row("yields", "100,000 yields, until readable", series.yields, speedup=100),
    Row(
        "history",
        "a hit at 100,000 runs, against at 100",
        cache.long_history_against_short,
        limit=1.2,
        unit="ratio",
        alone=True,
    ),
    Row(
        "modules",
        "what 500 modules add to a hit",
        cache.large_project_on_a_hit,
        limit=0.02,
        alone=True,
    ),
    Row(
        "modules-run", "an executed run that imports them", cache.large_project_executed, alone=True
    ),
    Row("remote", "an empty node on a worker", workers.empty_node, speedup=10),
    Row("torch", "the second PyTorch step on a worker", workers.second_torch_run, speedup=5),
    Row(
        "remote-yields",
        "100,000 yields on a worker, against here",
        workers.remote_yields_against_local,
        limit=2,
        unit="ratio",
        alone=True,
    ),
    Row(
        "transfer",
        "1 GiB to and from a worker, the slower way",
        workers.transfer_rate,
        floor=300e6,
        unit="rate",
        alone=True,
    ),
    Row(
        "transfer-memory",
        "the largest process meanwhile",
        workers.transfer_memory,
        limit=100e6,
        unit="bytes",
        alone=True,
    ),
    Row(
        "services-result",
        "submit to result on PostgreSQL and Redis",
        scale.submit_to_result,
        speedup=2,
        rival=Rival("embedded", runs.submit_to_result),
    ),
    Row(
        "services-sweep",
        "the sweep on PostgreSQL and Redis",
        scale.sweep,
        speedup=2,
        rival=Rival("embedded", runs.sweep),
    ),
    Row(
        "executors",
        "four executors against one, with nodes that sleep",
        scale.four_executors_against_one,
        floor=3.6,
        unit="ratio",
        alone=True,
    ),
    Row(
        "accept",
        "10,000 runs accepted in one call",
        scale.large_sweep_accepted,
        limit=2,
        alone=True,
    ),
    Row("compare", "compare 5 curves of 20,000 points", reading.compare, speedup=25),
    Row("export", "export those points as CSV", reading.export, speedup=15),
    Row("table", "a sorted page of 100,000 runs", reading.table_page, limit=0.1, alone=True),
    Row(
        "table-first",
        "the first page, with none of them read ahead",
        reading.first_table_page,
        alone=True,
    ),
    Row("curves", "20 curves of a million points", reading.long_curves, limit=0.4, alone=True),
    Row(
        "drawn",
        "the same, from navigation to a drawn chart",
        reading.long_curves_drawn,
        limit=1,
        alone=True,
    ),
    Row(
        "export-memory",
        "the larger process, exporting ten million points",
        reading.export_memory,
        limit=200e6,
        unit="bytes",
        alone=True,
    ),
    Row(
        "stalled",
        "100,000 yields beside ten stalled sockets, against alone",
        reading.stalled_tabs,
        limit=1.1,
        unit="ratio",
        alone=True,
    ),
    Row("live", "a message through three nodes, until readable", live.latency, speedup=2),
    Row("live-rate", "sustained, for each message", live.seconds_per_message, speedup=2),
    Row("live-sweep", "its p99 during sweeps of 500", live.p99_during_sweep, limit=0.05),
    Row("upload", "200 MiB through `PUT /artifacts`", artifacts.upload, speedup=2),
    Row("save", "200 MiB through `save_artifact`", artifacts.save_in_node, speedup=2),
    Row("cli", "`fluksio run --wait`, with sync", cli.run_and_wait, speedup=10),
    Row("serve", "`fluksio serve` to first answer", cli.serve_to_first_answer, speedup=2),
    Row("kedro-cli", "`kedro run` against `fluksio run --wait`", cli.run_and_wait, rival=KEDRO),
    Row("kedro-result", "`kedro run` against submit to result", runs.submit_to_result, rival=KEDRO),
    *(
        Row(
            f"{tool}-{key}",
            work,
            trackers.ours(key),
            rival=Rival(name, getattr(trackers, tool)(key)),
        )
        for name, tool, key, work in [
            ("MLflow", "mlflow", "record", "record a run, from Python"),
            ("MLflow", "mlflow", "log", "log 100,000 points"),
            ("MLflow", "mlflow", "read", "read them back"),
            ("MLflow", "mlflow", "search", "filter and sort 10,000 runs"),
            ("Prefect", "prefect", "record", "a flow of one node, from Python"),
            ("Prefect", "prefect", "chain", "a chain of 40, from Python"),
        ]
    ),
    Row("digits", "a sweep of 100 runs of the digits example", digits.sweep),
    Row(
        "pool",
        "the same, against a plain process pool",
        digits.against_pool,
        limit=1.1,
        unit="ratio",
        alone=True,
    ),
    Row("yield", "what a yield costs the loop", series.cost_of_a_yield, limit=3e-6),
    Row(
        "filter", "the slowest filter of 100,000 runs", query.slowest_filter, limit=0.2, alone=True
    ),
    Row(
        "filter-table", "the same in the table", query.slowest_filtered_table, limit=0.2, alone=True
    ),
    Row(
        "filter-sweep",
        "a filter right after a sweep",
        query.filter_after_sweep,
        limit=0.2,
        alone=True,
    ),
    Row(
        "deleting-submit",
        "the slowest submit while 10,000 runs are deleted",
        query.submit_beside_delete,
        alone=True,
    ),
    Row("grid", "digits: a grid of 24", search.grid_seconds, alone=True),
    Row("search", "a search of 24 trials, with pruning", search.search_seconds, alone=True),
    Row(
        "search-steps",
        "its share of the grid's epochs",
        search.search_steps_against_grid,
        unit="share",
        alone=True,
    ),
    Row(
        "grid-accuracy", "the grid's best accuracy", search.grid_accuracy, unit="share", alone=True
    ),
    Row("search-accuracy", "the search's", search.search_accuracy, unit="share", alone=True),
    *(
        Row(
            f"soak-{name}",
            f"{name} after 50,000 runs, against after 1,000",
            soak.growth(name),
            limit=1.1,
            unit="ratio",
            alone=True,
        )
        for name in ("memory", "threads", "descriptors", "latency")
    ),
    Row("idle-cpu", "idle, share of one core", idle.cpu_share, limit=0.01, unit="share"),
    Row("idle-memory", "idle, resident memory", idle.resident_memory, limit=150e6, unit="bytes"),
]
