"""Real work: a sweep of the digits example, and the same functions in a plain process pool."""

import json
import math
import shutil
import statistics
import tempfile
from functools import cache
from pathlib import Path

from bench import flows
from bench.commands import run_command, write_files
from bench.engine import serving
from bench.flows import Document
from bench.installs import REPOSITORY
from bench.measuring import Side, expect, poll, timed

DIGITS = REPOSITORY / "examples" / "digits"
RATES, WIDTHS = [round(0.003 * 1.25**n, 6) for n in range(20)], [16, 32, 64, 96, 128]
REPEATS = 3
# As fast as it can be: one process and one BLAS thread for each core, and the data loaded once.
POOL = f"""
import json, os, time
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
import pipeline

split = pipeline.prepare()

def trial(arguments):
    training = pipeline.train(split, *arguments)
    try:
        while True:
            next(training)
    except StopIteration as end:
        return pipeline.evaluate(split, end.value["weights"])

with ProcessPoolExecutor(os.cpu_count(), get_context("fork")) as pool:
    list(pool.map(trial, [(0.1, 64, 60, 0)] * 8))
    seed, started = int(os.environ["SEED"]), time.perf_counter()
    scores = list(pool.map(trial, [(lr, n, 60, seed) for lr in {RATES} for n in {WIDTHS}]))
    print(json.dumps([time.perf_counter() - started, scores]))
"""


def copy_example(folder: Path) -> None:
    shutil.copytree(
        DIGITS, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"), dirs_exist_ok=True
    )


def _pool(side: Side, seed: int) -> tuple[float, list[float]]:
    with tempfile.TemporaryDirectory(prefix="pool-bench-") as scratch:
        copy_example(folder := Path(scratch))
        write_files(folder, {"pool.py": POOL})
        python, variables = side.executable.with_name("python"), {"SEED": str(seed)}
        seconds, scores = json.loads(
            run_command(python, "pool.py", cwd=folder, variables=variables)
        )
        return seconds, scores


@cache
def _sweeps(side: Side) -> list[tuple[float, float]]:
    """Seconds, and those of the pool just after: the machine's pace changes by the minute."""
    with serving(side) as engine:
        api = engine.api
        copy_example(engine.folder)
        run_command(side.executable, "run", "digits", "--wait", cwd=engine.folder)

        def swept(runs: list[Document]) -> list[Document]:
            rows: list[Document] = api.send("POST", "/runs/flows/digits/sweep", {"runs": runs})
            pending = f"/runs?group={rows[0]['group_id']}&limit=1&status="
            poll(
                lambda: not any(api.get(pending + s) for s in ("queued", "running")),
                pause=0.1,
                waiting_for="the sweep",
            )
            return rows

        def sample(seed: int) -> tuple[float, float]:
            runs = [
                {"params": {"lr": lr, "hidden": n, "seed": seed}} for lr in RATES for n in WIDTHS
            ]
            seconds, rows = timed(lambda: swept(runs))
            scores = [flows.wait(api, row["id"])["result"]["accuracy"] for row in rows]
            expect("a good accuracy", max(scores) > 0.95, True)
            if side.name != "ours":
                return seconds, math.nan
            pooled, expected = _pool(side, seed)
            expect("accuracies", scores, expected)
            return seconds, pooled

        swept([{"params": {"seed": 100 + n}} for n in range(8)])
        return [sample(seed) for seed in range(1, REPEATS + 1)]


def sweep(side: Side) -> float:
    return statistics.median(seconds for seconds, _ in _sweeps(side))


def against_pool(side: Side) -> float:
    return statistics.median(seconds / pooled for seconds, pooled in _sweeps(side))
