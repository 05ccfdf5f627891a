"""The verbs that submit: `run`, `sweep` and `retry`."""

import itertools
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fluksio.cli import Parser
from fluksio.cli.engines import connect, engine_arguments, named_runs
from fluksio.cli.inputs import (
    Inputs,
    Yielding,
    refuse_clashes,
    split_flags,
    split_values,
    whole_number,
)
from fluksio.cli.syncing import find_before_running, send_before_running
from fluksio.cli.waiting import submit_and_wait
from fluksio.errors import ClientError
from fluksio.sdk.client import PENDING, Client, Json
from fluksio.sdk.connection import route

MAX_SWEEP = 100_000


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


def _waiting_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--wait", action="store_true", help="wait for the result; Ctrl-C cancels")
    add("--follow", action="store_true", help="wait, and show values and logs as they come")
    add(
        "--timeout",
        "--wait-timeout",
        type=_seconds,
        default=0.0,
        metavar="S",
        help="wait, for S seconds at most",
    )
    engine_arguments(parser)


def _flow_arguments(parser: Parser, param: str, seed: str) -> None:
    add = parser.add_argument
    parser.split = split_flags
    parser.epilog = (
        "Each of the flow's inputs is a flag too: --lr 0.05, --my-flag, --cfg '{...}'. "
        "Where a flag above has two names, an input takes the one that it shares."
    )
    add("flow", help="the flow's name")
    add("--param", action="append", default=[], metavar=param, help="give an input by name")
    add("--seed", type=_seeds, action="extend", metavar=seed, help="seeds random, numpy and torch")
    add("--name", "--run-name", action=Yielding, metavar="TEXT", help="name the run")
    add("--tag", "--run-tag", action=Yielding, metavar="TAG", help="tag the run; repeatable")
    add("--note", "--run-note", action=Yielding, metavar="TEXT", help="a note on the run")
    add("--no-sync", action="store_true", help="run what was last synced")
    add("--sync", action="append", metavar="PATH", help="what to sync (.)")
    add("--no-cache", action="store_true", help="execute every node")
    add("--draft", action="store_true", help="run the draft, and publish nothing")
    add("--defaults", action="store_true", help="no effect: inputs not given keep their defaults")
    _waiting_arguments(parser)


def run_arguments(parser: Parser) -> None:
    _flow_arguments(parser, "NAME=VALUE", "N")


def sweep_arguments(parser: Parser) -> None:
    _flow_arguments(parser, "NAME=V1,V2", "N1,N2")


@contextmanager
def _prepared(arguments: Namespace, *, lists: bool) -> Iterator[tuple[Client, list[Json], Json]]:
    """Sync, and give a client, the runs that the command line asks for, and their options."""
    name = arguments.flow
    flows = [] if arguments.no_sync else find_before_running(name, arguments.sync or ["."])
    for flow in (flow for flow in flows if flow.name == name):
        # Before connecting, since an input called `url` must not be taken for the engine's.
        names = [entry["spec"]["name"] for entry in flow.document["inputs"]]
        refuse_clashes(name, names, arguments.inputs, arguments.param)
    seeds = arguments.seed or [None]
    with connect(arguments, "own") as client:
        send_before_running(client, name, flows, arguments.draft)
        declared = client.request("GET", route("flows", name, "inputs"), draft=arguments.draft)
        inputs = Inputs(name, declared["data"], client.upload)
        options = _options(arguments, inputs)
        axes = inputs.read(arguments.inputs, arguments.param, lists=lists)
        if "seed" in axes and arguments.seed:
            raise ClientError("The seed is given twice, by --seed and as an input. Give it once.")
        total = math.prod(map(len, [seeds, *axes.values()]))
        if total > MAX_SWEEP:
            raise ClientError(
                f"That makes {total} runs; a sweep has at most {MAX_SWEEP}. Split it."
            )
        combinations = itertools.product(*axes.values(), seeds)
        yield (
            client,
            [{"params": dict(zip(axes, c, strict=False)), "seed": c[-1]} for c in combinations],
            options,
        )


def _options(arguments: Namespace, inputs: Inputs) -> Json:
    remarks = {
        "name": arguments.inputs.take_one(inputs.specs, "name", "run_name"),
        "tags": arguments.inputs.take(inputs.specs, "tag", "run_tag") or None,
        "note": arguments.inputs.take_one(inputs.specs, "note", "run_note"),
    }
    given = {key: value for key, value in remarks.items() if value is not None}
    return {"no_cache": arguments.no_cache, "draft": arguments.draft, "cause": "cli"} | given


def run(arguments: Namespace) -> int:
    if len(arguments.seed or ()) > 1:
        raise ClientError("A run has one seed. For several, use `fluksio sweep`.")
    with _prepared(arguments, lists=False) as (client, (entry,), options):

        def submit() -> list[Json]:
            return [client.submit(arguments.flow, **entry, **options).row]

        return submit_and_wait(client, arguments, submit, single=True)


def sweep(arguments: Namespace) -> int:
    with _prepared(arguments, lists=True) as (client, entries, options):

        def submit() -> list[Json]:
            return [run.row for run in client.sweep(arguments.flow, entries, **options)]

        return submit_and_wait(client, arguments, submit, single=False)


def retry_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="*", metavar="RUN")
    parser.add_argument("--group", metavar="ID", help="the runs of this sweep that did not end ok")
    parser.add_argument("--resume", action="store_true", help="go on from the last checkpoints")
    parser.set_defaults(flow="")
    _waiting_arguments(parser)


def retry(arguments: Namespace) -> int:
    if not arguments.runs and not arguments.group:
        raise ClientError("Name the runs to retry, or a sweep with --group.")
    with connect(arguments, "own") as client:
        runs = named_runs(client, arguments.runs)
        for run in runs:
            if run["status"] in PENDING:
                raise ClientError(
                    f"Run {run['id']} is still {run['status']}. Wait for it, or cancel it."
                )

        def submit() -> list[Json]:
            one = client.resume if arguments.resume else client.retry
            group = client.resume_group if arguments.resume else client.retry_group
            rows = [one(run["id"]) for run in runs]
            return rows + (group(arguments.group) if arguments.group else [])

        single = len(runs) == 1 and not arguments.group
        return submit_and_wait(client, arguments, submit, single=single)
