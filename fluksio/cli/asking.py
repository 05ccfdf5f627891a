"""What the verbs that run a flow share: their flags, the sync, and the values that are given."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fluksio.cli import Parser
from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.flags import Yielding, refuse_clashes, split_flags
from fluksio.cli.inputs import Inputs
from fluksio.cli.literals import split_values, whole_number
from fluksio.cli.syncing import find_before_running, send_before_running
from fluksio.errors import ApiError, ClientError
from fluksio.sdk.client import Client, Json
from fluksio.sdk.connection import route


def _seeds(text: str) -> list[int]:
    try:
        return [whole_number(part) for part in split_values(text)]
    except ValueError:
        raise ArgumentTypeError(f"a seed is a whole number, not '{text}'") from None


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise ArgumentTypeError(f"'{text}' is not a number of seconds")


def waiting_arguments(parser: ArgumentParser, follow: str = "values and logs") -> None:
    add = parser.add_argument
    add("--wait", action="store_true", help="wait for the result; Ctrl-C cancels")
    add("--follow", action="store_true", help=f"wait, and show {follow} as they come")
    add(
        "--timeout",
        "--wait-timeout",
        type=_seconds,
        default=0.0,
        metavar="S",
        help="wait, for S seconds at most",
    )
    engine_arguments(parser)


def flow_arguments(parser: Parser, param: str, seed: str) -> None:
    add = parser.add_argument
    parser.split = split_flags
    parser.epilog = (
        "Each of the flow's inputs is a flag too: --lr 0.05, --my-flag, --cfg '{...}'. "
        "Where a flag above has two names, an input takes the one that it shares."
    )
    setting = param.replace("NAME", "NODE.SETTING")
    add("flow", help="the flow's name")
    add("--param", action="append", default=[], metavar=param, help="give an input by name")
    add("--set", "--setting", action=Yielding, metavar=setting, help="override a node's setting")
    add("--params", "--params-file", action=Yielding, metavar="FILE", help="JSON, YAML or TOML")
    add("--seed", type=_seeds, action="extend", metavar=seed, help="seeds random, numpy and torch")
    add("--no-sync", action="store_true", help="run what was last synced")
    add("--sync", action="append", metavar="PATH", help="what to sync (.)")
    add("--no-cache", action="store_true", help="execute every node")
    add("--draft", action="store_true", help="run the draft, and publish nothing")
    add("--name", "--run-name", action=Yielding, metavar="TEXT", help="name each run")
    add("--tag", "--run-tag", action=Yielding, metavar="TAG", help="tag each run; repeatable")
    add("--note", "--run-note", action=Yielding, metavar="TEXT", help="a note on each run")


@contextmanager
def synced(arguments: Namespace) -> Iterator[tuple[Client, Inputs]]:
    """Sync, and give a client and a reader of the flow's inputs."""
    name = arguments.flow
    flows = [] if arguments.no_sync else find_before_running(name, arguments.sync or ["."])
    for flow in (flow for flow in flows if flow.name == name):
        # Before connecting, since an input called `url` must not be taken for the engine's.
        names = [entry["spec"]["name"] for entry in flow.document["inputs"]]
        refuse_clashes(name, names, arguments.inputs, arguments.param)
    with connect(arguments, "own") as client:
        arguments.as_sent = send_before_running(client, name, flows, arguments.draft)
        arguments.draft |= arguments.as_sent.get("draft", False)

        def declared(what: str) -> list[Json]:
            answer = client.request("GET", route("flows", name, what), draft=arguments.draft)
            return list(answer["data"])

        def settings() -> list[Json]:
            try:
                return declared("settings")
            except ApiError as error:
                if error.status != 404:  # an engine without the plugin `overrides` offers none
                    raise
                return []

        inputs = Inputs(name, declared("inputs"), client.upload, settings)
        arguments.param = arguments.param + arguments.inputs.take(inputs.specs, "set", "setting")
        yield client, inputs


def given_options(arguments: Namespace, inputs: Inputs) -> Json:
    """What all the runs share. Call it before `given_values`, which takes the remaining flags."""
    remarks = {
        "name": arguments.inputs.take_one(inputs.specs, "name", "run_name"),
        "tags": arguments.inputs.take(inputs.specs, "tag", "run_tag") or None,
        "note": arguments.inputs.take_one(inputs.specs, "note", "run_note"),
    }
    given = {key: value for key, value in remarks.items() if value is not None}
    return {"no_cache": arguments.no_cache, "draft": arguments.draft} | given


def given_values(
    arguments: Namespace, inputs: Inputs, *, lists: bool
) -> tuple[dict[str, list[Any]], list[int | None]]:
    """The values for each parameter, and the seeds. Flags beat files, and a later file wins."""
    paths = arguments.inputs.take(inputs.specs, "params", "params_file")
    values = inputs.read(arguments.inputs, arguments.param, lists=lists)
    if "seed" in values and arguments.seed:
        raise ClientError("The seed is given twice, by --seed and as an input. Give it once.")
    for path in reversed(paths):
        from fluksio.cli.params_file import read_params

        taken = values.keys() | ({"seed"} if arguments.seed else set())
        values = read_params(path, inputs, taken, lists=lists) | values
    from_file = None if "seed" in inputs.specs else values.pop("seed", None)
    return values, arguments.seed or from_file or [None]
