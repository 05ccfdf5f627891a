"""How the command line shows searches and their trials."""

import sys

from fluksio.cli.output import Json, assignments, measured, print_json, print_table, warn


def _value(trial: Json | None) -> str:
    return "" if trial is None or trial["value"] is None else measured(trial["value"])


def _goal(search: Json) -> str:
    return f"{'maximize' if search['maximize'] else 'minimize'} {search['objective']}"


class Progress:
    """A line for each trial as it ends."""

    def __init__(self, *, beside_json: bool) -> None:
        self._stream = sys.stderr if beside_json else sys.stdout
        self._shown: set[int] = set()
        self._said: set[str] = set()

    def show(self, search: Json) -> None:
        for trial in search["history"]:
            if trial["status"] in ("queued", "running"):
                self._say(trial["status_reason"] if trial["status"] == "queued" else "")
            elif trial["number"] not in self._shown:
                self._shown.add(trial["number"])
                print(self._line(search, trial), file=self._stream, flush=True)
        for notice in search["notices"] if search["status"] == "running" else ():
            self._say(notice)

    def _say(self, text: str) -> None:
        if text and text not in self._said:
            self._said.add(text)
            warn(text)

    def _line(self, search: Json, trial: Json) -> str:
        params = " ".join(f"{name}={measured(value)}" for name, value in trial["params"].items())
        outcome = trial["status_reason"].partition("\n")[0][:120]
        if trial["value"] is not None:
            leads = trial["number"] == search["best"]["number"]
            outcome = f"{search['objective']}={_value(trial)}{'  best so far' * leads}"
        place = f"[{len(self._shown)}/{search['trials']}]"
        return f"{place} {trial['run']}  {trial['status']:<6}  {params}  {outcome}".rstrip()


def print_search(search: Json, *, as_json: bool, with_trials: bool = False) -> None:
    if as_json:
        print_json(search)
    else:
        if with_trials:
            _print_trials(search)
        counts = ", ".join(f"{n} {status}" for status, n in sorted(search["counts"].items()))
        progress = f"{search['ended']} of {search['trials']} trials ({counts})"
        print(f"search {search['id']}  {search['status']}  {_goal(search)}  {progress}")
        if best := search["best"]:
            value = f"{search['objective']}={best['value']!r}"
            print(f"best {best['run']}  {value}  {assignments(best['params'])}")
    sys.stdout.flush()
    for text in search["notices"] + [search["status_reason"]] * (search["status"] == "error"):
        warn(text)


def _print_trials(search: Json) -> None:
    rows = [
        [str(trial["number"]), trial["run"], trial["status"]]
        + [*map(measured, trial["params"].values()), _value(trial)]
        for trial in search["history"]
    ]
    print_table(["trial", "run", "status", *search["space"], search["objective"]], rows)


def print_searches(searches: list[Json], *, as_json: bool) -> None:
    if as_json:
        print_json(searches)
    elif not searches:
        print("There are no searches. `fluksio search --help` says how to start one.")
    else:
        rows = [
            [s["id"], s["flow"], s["status"], f"{s['ended']}/{s['trials']}"]
            + [_goal(s), _value(s["best"])]
            for s in searches
        ]
        print_table(["search", "flow", "status", "trials", "goal", "best"], rows)
