"""What a search with pruning costs and scores on the digits example, against a grid."""

import statistics
from dataclasses import dataclass
from functools import cache

from bench.commands import run_command
from bench.engine import Engine, serving
from bench.measuring import Side, expect, timed
from bench.work.digits import copy_example

EPOCHS, TRIALS, SEEDS = 200, 24, (1, 2, 3)
# Six rates by four widths: as many runs as the search has trials, over the same ranges.
GRID = ("sweep", "--param", "lr=0.001,0.004,0.016,0.063,0.25,1", "hidden=8,20,51,128")
SEARCH = (
    *("search", "--param", "lr=log(0.001,1)", "hidden=log(8,128)"),
    *("--maximize", "accuracy", "--prune", "loss", "--trials", str(TRIALS)),
)


@dataclass(frozen=True)
class Outcome:
    seconds: float
    steps: int
    accuracy: float


@cache  # One measurement gives three rows.
def outcomes(side: Side, command: tuple[str, ...]) -> list[Outcome]:
    """One for each seed, which seeds the training and the search alike."""
    with serving(side) as engine:
        copy_example(engine.folder)
        # Both then find the data in the cache, and the libraries loaded.
        run_command(side.executable, "run", "digits", "--wait", cwd=engine.folder)
        return [tune(side, engine, command, seed) for seed in SEEDS[: 1 if side.quick else None]]


def tune(side: Side, engine: Engine, command: tuple[str, ...], seed: int) -> Outcome:
    verb, *space = command
    words = (verb, "digits", *space, "--epochs", str(EPOCHS), "--seed", str(seed), "--wait")
    seconds, _ = timed(lambda: run_command(side.executable, *words, cwd=engine.folder))
    (newest,) = engine.api.get("/runs?flow=digits&limit=1")
    runs = engine.api.get(f"/runs?group={newest['group_id']}&results=true&limit=500")
    expect("number of runs", len(runs), TRIALS)
    steps = sum(len(engine.api.get(f"/runs/{run['id']}/metrics?name=loss")) for run in runs)
    if verb == "sweep":
        expect("epochs of the grid", steps, TRIALS * EPOCHS)
    best = max(run["result"]["accuracy"] for run in runs if run["status"] == "ok")
    return Outcome(seconds, steps, best)


def grid_seconds(side: Side) -> float:
    return statistics.median(outcome.seconds for outcome in outcomes(side, GRID))


def search_seconds(side: Side) -> float:
    return statistics.median(outcome.seconds for outcome in outcomes(side, SEARCH))


def search_steps_against_grid(side: Side) -> float:
    """The share of the grid's epochs that the search trained."""
    return statistics.median(outcome.steps for outcome in outcomes(side, SEARCH)) / (
        TRIALS * EPOCHS
    )


def grid_accuracy(side: Side) -> float:
    return statistics.median(outcome.accuracy for outcome in outcomes(side, GRID))


def search_accuracy(side: Side) -> float:
    return statistics.median(outcome.accuracy for outcome in outcomes(side, SEARCH))
