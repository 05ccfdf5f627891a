"""Real work: a sweep of the digits example, and the same functions in a plain process pool."""

import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

from bench import flows
from bench.commands import run_command, write_files
from bench.engine import serving
from bench.flows import Document
from bench.installs import REPOSITORY
from bench.measuring import Side, expect, median, poll, timed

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
    for seed in range(1, {REPEATS + 1}):
        started = time.perf_counter()
        scores = list(pool.map(trial, [(lr, n, 60, seed) for lr in {RATES} for n in {WIDTHS}]))
        print(json.dumps([time.perf_counter() - started, scores]))
"""


def copy_example(folder: Path) -> None:
    shutil.copytree(
        DIGITS, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"), dirs_exist_ok=True
    )


@cache
def _pool(python: Path) -> list[tuple[float, list[float]]]:
    with tempfile.TemporaryDirectory(prefix="pool-bench-") as scratch:
        copy_example(folder := Path(scratch))
        write_files(folder, {"pool.py": POOL})
        return [
            tuple(json.loads(line))
            for line in run_command(python, "pool.py", cwd=folder).splitlines()
        ]


def pool(side: Side) -> float:
    return sorted(seconds for seconds, _ in _pool(side.executable.with_name("python")))[
        REPEATS // 2
    ]


@cache
def sweep(side: Side) -> float:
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

        def sample(seed: int) -> float:
            runs = [
                {"params": {"lr": lr, "hidden": n, "seed": seed}} for lr in RATES for n in WIDTHS
            ]
            seconds, rows = timed(lambda: swept(runs))
            scores = [flows.wait(api, row["id"])["result"]["accuracy"] for row in rows]
            if side.name == "ours":
                expect(
                    "accuracies", scores, _pool(side.executable.with_name("python"))[seed - 1][1]
                )
            expect("a good accuracy", max(scores) > 0.95, True)
            return seconds

        swept([{"params": {"seed": 100 + n}} for n in range(8)])
        return median(side, sample, repeats=REPEATS, warmups=0)


def against_pool(side: Side) -> float:
    return sweep(side) / pool(side)
