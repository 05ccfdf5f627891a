"""Submits, then waits as the command line asks: not at all, quietly, or with progress."""

import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from fluksio.cli.output import brief, count, duration, print_json, print_results, run_line, warn
from fluksio.errors import ClientError
from fluksio.sdk.client import PENDING, Client, Json, RunHandle

ENDS = ("run_started", "run_finished")
MOST_REASONS = 5


def is_to_wait(arguments: Namespace) -> bool:
    return bool(arguments.wait or arguments.follow or arguments.timeout or arguments.local)


def submit_and_wait(
    client: Client, arguments: Namespace, submit: Callable[[], list[Json]], *, single: bool
) -> int:
    waits = is_to_wait(arguments)
    watches = arguments.follow or (waits and not single)
    runs: list[Json] = []
    try:
        with ExitStack() as cleanup:
            if watches:  # listen first, so that nothing is missed
                everything = arguments.follow or (sys.stdout.isatty() and not arguments.json)
                events = cleanup.enter_context(
                    client.events(arguments.flow, () if everything else ENDS)
                )
            with uninterrupted():
                runs = submit()
            _print_submitted(runs, arguments, single=single, waits=waits)
            if not waits or not runs:
                return 0
            with time_limit(arguments.timeout):
                if watches:
                    _watch(client, runs, events, arguments)
                ended = [RunHandle(client, runs[0]).wait().row] if single else _read(client, runs)
    except KeyboardInterrupt:
        if waits:
            _cancel(client, runs)
        raise
    except TimeIsUp:
        cause = f"Timed out after waiting {arguments.timeout:g} s"
        raise _given_up(client, runs, cause, local=arguments.local) from None
    except BrokenPipeError:
        if not waits:
            raise
        raise _given_up(client, runs, "The output was closed", local=arguments.local) from None
    with suppress(BrokenPipeError):  # the exit code still tells how the runs ended
        _print_ended(ended, arguments, single=single)
    return int(any(run["status"] != "ok" for run in ended))


def _sweep_of(runs: list[Json]) -> str | None:
    """The group that they all belong to. Retries may be of several groups, or of none."""
    groups = {run["group_id"] for run in runs}
    return groups.pop() if len(groups) == 1 else None


def _given_up(client: Client, runs: list[Json], cause: str, *, local: bool) -> ClientError:
    if local:  # or what is still queued would start by surprise, with the next `serve`
        _cancel(client, runs)
        return ClientError(f"{cause}. For runs that outlast a command, start `fluksio serve`.")
    group = _sweep_of(runs) if len(runs) > 1 else None
    named = f"--group {group}" if group else " ".join(run["id"] for run in runs)
    return ClientError(f"{cause}. The work goes on; `fluksio cancel {named}` stops it.")


class TimeIsUp(BaseException):
    pass


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def interrupt(*arguments: object) -> None:
        raise TimeIsUp

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def uninterrupted() -> Iterator[None]:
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
    if len(runs) > 100 and (group := _sweep_of(runs)):
        return not any(client.runs("", 1, group=group, status=status) for status in PENDING)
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
        settled = "every run has ended ok or is pending"
        print(f"Nothing to retry: {'no ended run matches' if arguments.where else settled}.")
    for run in runs if single or not waits else ():
        print(run_line(run))
    if not single and (group := _sweep_of(runs)):
        print(f"sweep {group}: {count(len(runs), 'run')} queued")
    sys.stdout.flush()


def _print_run(run: Json) -> None:
    cached = sum(node["status"] == "cached" for node in run["nodes"])
    remark = f"  ({cached}/{len(run['nodes'])} cached)" if cached else ""
    if not sys.stdout.isatty():  # scripts read the result from this line
        print(run_line(run) + remark)
        return
    print(f"{run['id']}  {run['status']}  {duration(run['duration_ms'])}{remark}")
    for name, value in run["result"].items():
        print(f"  {name} = {brief(value, 200)}")


def _print_ended(runs: list[Json], arguments: Namespace, *, single: bool) -> None:
    if arguments.json:
        print_json(runs[0] if single else runs)
    elif single:
        _print_run(runs[0])
    else:
        print_results(runs)
    sys.stdout.flush()
    for node in runs[0]["nodes"] if single else ():
        for remark in node.get("remarks", ()):
            warn(remark)
        if "\n" in node["error"]:  # a traceback; the run's reason has its last line
            warn(node["error"].rstrip())
    failed = [run for run in runs if run["status"] != "ok"]
    for run in failed[:MOST_REASONS]:
        warn(f"{run['id']}: {run['status_reason']}")
    if failed and not single:
        group = _sweep_of(failed)
        again = f", and `fluksio retry --group {group}` runs them again" if group else ""
        warn(f"{len(failed)} of {len(runs)} did not end ok. `fluksio show RUN` says why{again}.")
