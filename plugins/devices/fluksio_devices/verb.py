"""`fluksio workers`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.output import print_json, print_table
from fluksio.errors import ClientError
from fluksio.sdk.connection import route
from fluksio_core.encoding import Json
from fluksio_core.interfaces import Verb


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "`token NAME` mints a token, `tokens` lists them, and `revoke NAME` ends one."
    parser.add_argument(
        "action", nargs="?", default="list", choices=("list", "token", "tokens", "revoke")
    )
    parser.add_argument("name", nargs="?")
    engine_arguments(parser)


def run(arguments: Namespace) -> int:
    action, name = arguments.action, arguments.name
    if (action in ("token", "revoke")) != bool(name):
        raise ClientError(
            "Write `fluksio workers`, or add `tokens`, `token NAME` or `revoke NAME`."
        )
    request: Any = {
        "list": ("GET", "/workers"),
        "tokens": ("GET", "/workers/tokens"),
        "token": ("POST", "/workers/tokens", {"name": name}),
        "revoke": ("DELETE", route("workers", "tokens", name)),
    }[action]
    with connect(arguments, writes=action == "token") as client:
        answer = client.request(*request)
    if arguments.json:
        print_json(answer)
    elif name:
        print(answer["token" if action == "token" else "message"])
    elif not answer:
        print("No worker is attached." if action == "list" else "There are no worker tokens.")
    elif action == "tokens":
        print_table(["name", "minted"], [[row["name"], row["created_at"]] for row in answer])
    else:
        print_table(["name", "labels", "calls", "gpus", "cpus", "python"], list(map(_row, answer)))
    return 0


def _row(worker: Json) -> list[str]:
    calls = f"{worker['in_flight']}/{worker['max_parallel']}" + " (stopping)" * worker["draining"]
    sizes = [str(worker[key]) for key in ("gpus", "cpus", "python")]
    return [worker["name"], ",".join(worker["labels"]), calls, *sizes]


WORKERS = Verb("workers", "list workers, and mint or revoke their tokens", add_arguments, run)
