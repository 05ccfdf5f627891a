"""`fluksio search` starts a search, and `fluksio searches` looks at them."""

import re
from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any, cast

from fluksio.cli import Parser
from fluksio.cli.asking import (
    flow_arguments,
    given_options,
    given_values,
    synced,
    waiting_arguments,
)
from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.inputs import Inputs
from fluksio.cli.literals import NUMERIC, whole_number
from fluksio.cli.output import count, print_json, warn
from fluksio.cli.waiting import TimeIsUp, is_to_wait, time_limit, uninterrupted
from fluksio.errors import ClientError
from fluksio.sdk.client import Client, Json
from fluksio_core.interfaces import Verb
from fluksio_search.printing import Progress, print_search, print_searches

RANGE = re.compile(r"\s*(uniform|log|int|choice)\s*\((.*)\)\s*", re.DOTALL)
LIKE_A_RANGE = re.compile(r"\s*\w+\s*\(.*", re.DOTALL)
OPTIONS = ("minimize", "maximize", "trials", "parallel", "prune", "prune_after")


class Range(str):
    """As it was typed. The engine reads it."""


def search_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    flow_arguments(cast(Parser, parser), "NAME=RANGE", "N")
    parser.epilog = (
        "A range is uniform(LOW,HIGH[,STEP]), log(LOW,HIGH), int(LOW,HIGH[,STEP]) or A,B,C; put it "
        "in quotes for the shell. A single value is the same in every trial, as is --epochs 30."
    )
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--minimize", metavar="RESULT", help="a number in the flow's result")
    goal.add_argument("--maximize", metavar="RESULT")
    add("--trials", type=whole_number, default=20, metavar="N", help="how many runs (20)")
    add("--parallel", type=whole_number, metavar="N", help="how many at once (--max-runs)")
    add("--prune", metavar="PORT[:min|:max]", help="stop trials that trail on this streamed port")
    add("--prune-after", type=whole_number, metavar="STEPS", help="not before (a tenth of all)")
    waiting_arguments(parser, follow="trials")


def _read_range(inputs: Inputs, name: str, text: str) -> list[Any] | None:
    call = RANGE.fullmatch(text)
    if call and call[1] == "choice":
        return inputs.values(name, call[2])
    dtype = inputs.spec(name)["dtype"]
    if dtype in (*NUMERIC, "json") and LIKE_A_RANGE.fullmatch(text):
        return [Range(text)]
    return None


def _asked(arguments: Namespace, inputs: Inputs) -> Json:
    inputs.read_range = partial(_read_range, inputs)
    options = given_options(arguments, inputs) | {key: vars(arguments)[key] for key in OPTIONS}
    values, seeds = given_values(arguments, inputs, lists=True)
    if len(seeds) > 1:
        raise ClientError("A search has one seed. Give one.")
    space = {
        name: v if v[1:] else v[0] for name, v in values.items() if v[1:] or type(v[0]) is Range
    }
    if not space:
        raise ClientError("There is nothing to search. Give a range: --param 'lr=log(1e-4,1e-1)'.")
    fixed = {name: given[0] for name, given in values.items() if name not in space}
    return options | {"space": space, "params": fixed, "seed": seeds[0]}


def search(arguments: Namespace) -> int:
    with synced(arguments) as (client, inputs):
        asked, started = _asked(arguments, inputs), None
        waits = is_to_wait(arguments)
        try:
            with uninterrupted():
                started = client.search(arguments.flow, **asked)
            if not arguments.json:
                print(f"search {started['id']}: {count(started['trials'], 'trial')}", flush=True)
            elif not waits:
                print_json(started)
            with time_limit(arguments.timeout):
                return _wait(client, started["id"], as_json=arguments.json) if waits else 0
        except KeyboardInterrupt:
            if started and waits:
                warn("Cancelling the search.")
                print_search(client.cancel_search(started["id"]), as_json=arguments.json)
            raise
        except (TimeIsUp, BrokenPipeError) as stop:
            if not (started and waits):
                raise
            timed_out = f"Timed out after waiting {arguments.timeout:g} s"
            cause = timed_out if isinstance(stop, TimeIsUp) else "The output was closed"
            if arguments.local:  # or it would go on by surprise, with the next `serve`
                client.cancel_search(started["id"])
                then = "For a search that outlasts a command, start `fluksio serve`."
            else:
                then = f"The search goes on; `fluksio cancel --group {started['id']}` stops it."
            raise ClientError(f"{cause}. {then}") from None


def _wait(client: Client, search_id: str, *, as_json: bool) -> int:
    ended = client.wait_search(search_id, progress=Progress(beside_json=as_json).show)
    print_search(ended, as_json=as_json)
    return int(ended["status"] != "ok")


def searches_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("search", nargs="?", metavar="ID", help="show this one, with its trials")
    add("--flow", default="")
    add("--limit", type=int, default=20)
    add("--wait", action="store_true", help="follow it to its end; Ctrl-C leaves it running")
    add("--cancel", action="store_true", help="stop it")
    engine_arguments(parser)


def searches(arguments: Namespace) -> int:
    if (arguments.wait or arguments.cancel) and not arguments.search:
        raise ClientError("Name the search. `fluksio searches` lists the latest.")
    with connect(arguments) as client:
        if not arguments.search:
            print_searches(client.searches(arguments.flow, arguments.limit), as_json=arguments.json)
            return 0
        shown = (client.cancel_search if arguments.cancel else client.get_search)(arguments.search)
        if not arguments.wait:
            print_search(shown, as_json=arguments.json, with_trials=not arguments.cancel)
            return 0
        if arguments.local and shown["status"] == "running":
            raise ClientError("No engine is running. The search goes on with `fluksio serve`.")
        return _wait(client, shown["id"], as_json=arguments.json)


VERBS = [
    Verb("search", "sync, then search for a flow's best parameters", search_arguments, search),
    Verb("searches", "list searches, or show or cancel one", searches_arguments, searches),
]
