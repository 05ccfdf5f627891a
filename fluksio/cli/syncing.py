"""`fluksio sync`, and the sync that `run` and `sweep` do first."""

import os
import re
from argparse import ArgumentParser, Namespace

from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.output import Json, print_json, warn
from fluksio.errors import ApiError, ClientError
from fluksio.sdk.client import Client
from fluksio.sdk.importing import find_flows
from fluksio.sdk.sync import Declared


def sync_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("targets", nargs="*", default=["."], help="folders, files or modules (.)")
    add("--dry-run", action="store_true", help="say what would change, and change nothing")
    add("--no-publish", action="store_true", help="save drafts only")
    add("--force", action="store_true", help="overwrite edits that were made on the engine")
    engine_arguments(parser)


def sync(arguments: Namespace) -> int:
    flows, failures = find_flows(arguments.targets)
    errors = [f"{os.path.relpath(path)}: {reason}" for path, reason in failures.items()]
    if not flows and not errors:
        raise ClientError(
            f"No flow is declared in {', '.join(arguments.targets)}. "
            "Sync looks for `Flow(...)` at the top level of a module."
        )
    synced = []
    options = {"publish": not arguments.no_publish, "force": arguments.force}
    with connect(arguments, writes=not arguments.dry_run) as client:
        for flow in flows:
            try:
                answer = flow.send(client, dry_run=arguments.dry_run, **options)
            except ApiError as error:
                if error.status not in (409, 422):
                    raise
                errors.append(error.detail)
            else:
                synced.append({"name": flow.name, "module": flow.module} | answer)
    if arguments.json:
        print_json(synced)
    done = "would sync" if arguments.dry_run else "synced" if options["publish"] else "drafted"
    for entry in () if arguments.json else synced:
        print(f"{done if entry['changed'] else 'unchanged'} {entry['name']} ({entry['module']})")
    for message in errors:
        warn(f"error: {message}")
    return 1 if errors else 0


def find_before_running(name: str, targets: list[str]) -> list[Declared]:
    """The flows to sync. A broken file stops the run only if it may be where the flow is."""
    flows, failures = find_flows(targets)
    declared_elsewhere = any(flow.name == name for flow in flows)
    for path, reason in failures.items():
        message = f"{os.path.relpath(path)}: {reason}"
        with open(path, "rb") as file:
            named = set(re.findall(rb"""Flow\(\s*(?:name\s*=\s*)?["'](\w+)["']""", file.read()))
        if not declared_elsewhere and (name.encode() in named or not named):
            raise ClientError(
                f"{message}\nMend that, or use --no-sync to run what was last synced."
            )
        warn(f"warning: {message}")
    return flows


def send_before_running(client: Client, name: str, flows: list[Declared], draft: bool) -> Json:
    """Returns the options that submit the named flow as it was sent."""
    options: Json = {}
    for flow in flows:
        try:
            if flow.name == name:
                options = flow.send_to_run(client, draft=draft)
            else:
                flow.send_unless_live(client, publish=not draft)
        except ApiError as error:
            if flow.name == name or error.status not in (409, 422):
                raise
            warn(f"warning: {error.detail}")
    return options
