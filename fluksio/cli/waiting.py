"""Submits, then waits as the command line asks: not at all, quietly, or with progress."""

import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from fluksio.cli.output import count, print_json, print_results, run_line, warn
from fluksio.errors import ClientError
from fluksio.sdk.client import PENDING, Client, Json, RunHandle

ENDS = ("run_started", "run_finished")


def submit_and_wait(
    client: Client, arguments: Namespace, submit: Callable[[], list[Json]], *, single: bool
) -> int:
    waits = arguments.wait or arguments.follow or arguments.local
    watches = arguments.follow or (waits and not single)
    runs: list[Json] = []
    try:
        with ExitStack() as cleanup:
            if watches:  # listen first, so that nothing is missed
                everything = arguments.follow or (sys.stdout.isatty() and not arguments.json)
                events = cleanup.enter_context(
                    client.events(arguments.flow, () if everything else ENDS)
                )
            with _uninterrupted():
                runs = submit()
            _print_submitted(runs, arguments, single=single, waits=waits)
            if not waits or not runs:
                return 0
            with _time_limit(arguments.timeout):
                if watches:
                    _watch(client, runs, events, arguments)
                ended = [RunHandle(client, runs[0]).wait().row] if single else _read(client, runs)
    except KeyboardInterrupt:
        if waits:
            _cancel(client, runs)
        raise
    except _TimeIsUp:
        fate = "stops with this command" if arguments.local else "goes on"
        raise ClientError(
            f"Timed out after waiting {arguments.timeout:g} s. The work {fate}."
        ) from None
    _print_ended(ended, arguments, single=single)
    return int(any(run["status"] != "ok" for run in ended))


class _TimeIsUp(BaseException):
    pass


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def interrupt(*arguments: object) -> None:
        raise _TimeIsUp

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C until the runs have ids by which to cancel them."""
    pressed: list[object] = []
    before = signal.signal(signal.SIGINT, lambda *arguments: pressed.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if pressed:
        raise KeyboardInterrupt


def _watch(
    client: Client, runs: list[Json], events: Iterator[list[Json]], arguments: Namespace
) -> None:
    from fluksio.cli.progress import progress

    pending = {run["id"] for run in runs}
    with progress(runs, follow=arguments.follow, beside_json=arguments.json) as show:
        for batch in events:
            for event in batch:
                if event.get("run") in pending:
                    show(event)
                    pending -= {event["run"]} if event["type"] == "run_finished" else set()
            # Events are best effort, so when they pause or break off, the rows decide.
            if not pending or ((not batch or batch[-1]["type"] == "gap") and _over(client, runs)):
                return


def _over(client: Client, runs: list[Json]) -> bool:
    groups = {run["group_id"] for run in runs} - {None}
    if len(runs) > 100 and groups:
        return not any(client.runs("", 1, group=g, status=s) for g in groups for s in PENDING)
    return all(client.run(run["id"])["status"] not in PENDING for run in runs)


def _read(client: Client, runs: list[Json]) -> list[Json]:
    groups = {run["group_id"] for run in runs} - {None}
    rows = {r["id"]: r for g in groups for r in client.runs("", 100_000, group=g, results=True)}
    known = [rows.get(run["id"], run) for run in runs]
    return [RunHandle(client, row).wait().row if row["status"] in PENDING else row for row in known]


def _cancel(client: Client, runs: list[Json]) -> None:
    if runs:
        warn(f"Cancelling {count(len(runs), 'run')}.")
    if runs and runs[0]["group_id"] and not runs[0]["parent_id"]:
        client.cancel_group(runs[0]["group_id"])
        return
    for run in reversed(runs):
        client.cancel(run["id"])


def _print_submitted(runs: list[Json], arguments: Namespace, *, single: bool, waits: bool) -> None:
    if arguments.json:
        if not waits or not runs:
            print_json(runs[0] if single else runs)
        return
    if not runs:
        print("Nothing to retry: every run has ended ok or is pending.")
    for run in runs if single or not waits else ():
        print(run_line(run))
    if runs and not single and runs[0]["group_id"]:
        print(f"sweep {runs[0]['group_id']}: {count(len(runs), 'run')} queued")
    sys.stdout.flush()


def _print_ended(runs: list[Json], arguments: Namespace, *, single: bool) -> None:
    if arguments.json:
        print_json(runs[0] if single else runs)
    elif single:
        cached = sum(node["status"] == "cached" for node in runs[0]["nodes"])
        print(
            run_line(runs[0]) + (f"  ({cached}/{len(runs[0]['nodes'])} cached)" if cached else "")
        )
    else:
        print_results(runs)
    sys.stdout.flush()
    for run in runs:
        for node in run["nodes"] if single else ():
            if "\n" in node["error"]:
                warn(node["error"].rstrip())
        if run["status"] != "ok":
            warn(f"{run['id']}: {run['status_reason']}")
