"""`fluksio status`."""

import sys
from argparse import ArgumentParser, Namespace

from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.output import (
    local_time,
    print_json,
    print_table,
)
from fluksio.errors import ApiError, ClientError
from fluksio.sdk.client import Client, Json

ANSWER_WITHIN = 10


def status_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--watch", action="store_true", help="show it again on each change")
    engine_arguments(parser)


def status(arguments: Namespace) -> int:
    with connect(arguments) as client:
        state = _status_in_time(client, arguments)
        if not arguments.watch:
            _print_status(state, arguments)
            return int(bool(state["problem"]))
        with client.events(types=("run_started", "run_finished")) as events:
            shown = None
            while True:
                if (now := _status_in_time(client, arguments)) != shown:
                    print("\x1b[H\x1b[J" if sys.stdout.isatty() else "", end="")
                    _print_status(shown := now, arguments)
                    sys.stdout.flush()
                next(events)


def _status_in_time(client: Client, arguments: Namespace) -> Json:
    """A frozen database holds up even the check of the token."""
    from fluksio.cli.waiting import TimeIsUp, time_limit

    try:
        with time_limit(ANSWER_WITHIN):
            return _status(client, arguments)
    except TimeIsUp:
        raise ClientError(
            f"The engine has not answered for {ANSWER_WITHIN} s. It or its database may be frozen: "
            f"{client.url}/api/v1/utils/health-check/ answers if it is the database."
        ) from None


def _status(client: Client, arguments: Namespace) -> Json:
    state: Json = {"url": None if arguments.local else client.url, "problem": "", "executors": []}
    try:
        if not arguments.local:
            state["executors"] = client.request("GET", "/health")["executors"]
    except ApiError as error:
        if error.status not in (404, 503):
            raise
        if error.status == 503:
            state |= {"problem": error.detail, "executors": error.fields.get("executors", [])}
            if not error.fields.get("database"):  # absent if not even the token could be checked
                return state | {"flows": []}
    idle = {"runs": 0, "running": 0, "queued": 0, "last_created_at": None}
    flows = {flow["name"]: {"flow": flow["name"]} | idle for flow in client.flows()}
    flows |= {row["flow"]: row for row in client.overview()}
    return state | {"flows": list(flows.values())}


def _print_status(state: Json, arguments: Namespace) -> None:
    if arguments.json:
        print_json(state)
        return
    print(f"The engine at {state['url']} is up." if state["url"] else "No engine is running.")
    if state["problem"]:
        print(state["problem"])
    for executor in state["executors"]:
        load = f"{executor['running']} running, {executor['max_runs']} at most on its CPUs"
        print(f"Executor {executor['id'][:8]} on {executor['host']}: {load}.")
    rows = [
        [row["flow"], *(str(row[key]) for key in ("runs", "running", "queued"))]
        + [local_time(row["last_created_at"])]
        for row in state["flows"]
    ]
    if rows:
        print_table(["flow", "runs", "running", "queued", "last submitted"], rows)
    elif not state["problem"]:
        print("No flows. Send those of your code with `fluksio sync`.")
