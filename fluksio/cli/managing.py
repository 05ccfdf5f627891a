"""The verbs that change things without running any: `cancel`, `delete`, `secrets` and `login`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from fluksio.cli.engines import connect, engine_arguments, named_runs, settings
from fluksio.cli.filtering import bulk_arguments, require_one_choice, warn_of_refusals
from fluksio.cli.output import count, report, warn
from fluksio.errors import ApiError, ClientError
from fluksio.sdk.address import FOLDER, global_home, write_client_file
from fluksio.sdk.client import PENDING, Client, Json


def cancel_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="*", metavar="RUN")
    parser.add_argument("--group", metavar="ID", help="the unfinished runs of this sweep")
    bulk_arguments(parser)
    engine_arguments(parser)


def cancel(arguments: Namespace) -> int:
    ways = "the runs to cancel, a sweep with --group"
    require_one_choice(arguments, [arguments.runs, arguments.group], ways)
    with connect(arguments) as client:
        if not arguments.runs:
            if arguments.where:
                outcome = client.cancel_where(arguments.where, arguments.expect)
                number = outcome["count"]
                _warn_of_searches(client, outcome["done"])
            else:
                number = client.cancel_group(arguments.group)
            return report(
                {"count": number}, [f"cancelled {count(number, 'run')}"], as_json=arguments.json
            )
        runs = named_runs(client, arguments.runs)
        rows = [client.cancel(run["id"]) for run in runs]
        _warn_of_searches(client, [run["id"] for run in runs if run["cause"] == "search"])
    states = [
        f"{row['id']}  {row['status'].replace('running', 'stopping')}"
        + ("" if run["status"] in PENDING else "  (it had already ended)")
        for run, row in zip(runs, rows, strict=True)
    ]
    return report(rows, states, as_json=arguments.json)


def _warn_of_searches(client: Client, cancelled: list[str]) -> None:
    """To cancel a trial is not to stop its search, which could not be taken back."""
    with suppress(ApiError):  # an engine without the plugin has none
        for search in client.searches() if cancelled else ():
            if search["status"] != "running" or search["ended"] == search["trials"]:
                continue
            trials = {trial["run"] for trial in client.get_search(search["id"])["history"]}
            if not trials.isdisjoint(cancelled):
                warn(f"The search goes on. `fluksio cancel --group {search['id']}` stops it.")


def delete_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="*", metavar="RUN")
    parser.add_argument("--flow", metavar="F", help="every run of this flow")
    bulk_arguments(parser)
    engine_arguments(parser)


def delete(arguments: Namespace) -> int:
    ways = "the runs to delete, a flow's whole history with --flow"
    require_one_choice(arguments, [arguments.runs, arguments.flow], ways)
    with connect(arguments) as client:
        if arguments.flow:
            outcome: Json = {"count": client.delete_runs(arguments.flow), "failed": []}
        elif arguments.where:
            outcome = _delete_matching(client, arguments.where, arguments.expect)
        else:
            outcome = _delete_named(client, arguments.runs)
    number = outcome["count"]
    report({"count": number}, [f"deleted {count(number, 'run')}"], as_json=arguments.json)
    return warn_of_refusals(outcome)


def _delete_named(client: Client, ids: list[str]) -> Json:
    runs = named_runs(client, ids)
    for run in runs:
        if run["status"] == "running":
            raise ClientError(f"Run {run['id']} is running. Cancel it first.")
    body = {"action": "delete", "ids": [run["id"] for run in runs]}
    return dict(client.request("POST", "/runs/bulk", body))


def _delete_matching(client: Client, where: str, expect: int | None) -> Json:
    if expect is None and (number := client.count(where)):
        total = client.count()
        share = "all" if number == total else f"{number} of"
        raise ClientError(
            f"The filter matches {share} {count(total, 'run')}. Nothing was deleted: "
            f"to go ahead, add --expect {number}."
        )
    return client.delete_where(where, expect or 0)


def secrets_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "`set` reads the value from standard input, which keeps it out of your history."
    parser.add_argument("action", nargs="?", default="list", choices=("list", "set", "delete"))
    parser.add_argument("name", nargs="?")
    engine_arguments(parser)


def secrets(arguments: Namespace) -> int:
    action, name = arguments.action, arguments.name
    if (action == "list") == bool(name):
        raise ClientError("Write `fluksio secrets`, `secrets set NAME` or `secrets delete NAME`.")
    with connect(arguments, writes=action == "set") as client:
        if action == "list":
            names = client.secrets()
            return report(names, names, as_json=arguments.json)
        if action == "delete":
            client.delete_secret(name)
        else:
            client.put_secret(name, _read_secret(name))
    return report(
        {"name": name},
        [f"{'set' if action == 'set' else 'deleted'} {name}"],
        as_json=arguments.json,
    )


def _read_secret(name: str) -> str:
    import getpass

    if sys.stdin.isatty():
        return getpass.getpass(f"{name}: ")
    try:
        value = sys.stdin.buffer.read().decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError:
        raise ClientError(f"The value for '{name}' is not UTF-8 text. Save it as that.") from None
    if not value:
        raise ClientError(f"Standard input is empty. Pipe the value for '{name}' in.")
    return value


def login_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--url", required=True)
    add("--token", default=os.environ.get("FLUKSIO_TOKEN", ""), help="or FLUKSIO_TOKEN")
    add("--global", dest="shared", action="store_true", help=f"remember it in ~/{FOLDER}")
    add("--json", action="store_true", help="print JSON")


def login(arguments: Namespace) -> int:
    if not arguments.token:
        raise ClientError("Give --token or set FLUKSIO_TOKEN. The engine's client.json has one.")
    client = Client(arguments.url, arguments.token)
    client.runs(limit=0)
    place = settings(global_home() if arguments.shared else FOLDER)
    place.create_home()
    write_client_file(str(place.home), url=client.url, token=client.token, login="yes")
    line = f"Commands under {place.home.parent} now use {client.url}."
    return report({"url": client.url}, [line], as_json=arguments.json)
