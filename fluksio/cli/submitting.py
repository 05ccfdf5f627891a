"""The verbs that submit: `run`, `sweep` and `retry`."""

import itertools
import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from fluksio.cli import Parser
from fluksio.cli.asking import flow_arguments, given_values, synced, waiting_arguments
from fluksio.cli.engines import connect, named_runs
from fluksio.cli.inputs import Inputs, Yielding
from fluksio.cli.waiting import submit_and_wait
from fluksio.errors import ClientError
from fluksio.sdk.client import PENDING, Client, Json

MAX_SWEEP = 100_000


def _submitting_arguments(parser: Parser, param: str, seed: str) -> None:
    add = parser.add_argument
    flow_arguments(parser, param, seed)
    add("--name", "--run-name", action=Yielding, metavar="TEXT", help="name the run")
    add("--tag", "--run-tag", action=Yielding, metavar="TAG", help="tag the run; repeatable")
    add("--note", "--run-note", action=Yielding, metavar="TEXT", help="a note on the run")
    add("--defaults", action="store_true", help="no effect: inputs not given keep their defaults")
    waiting_arguments(parser)


def run_arguments(parser: Parser) -> None:
    _submitting_arguments(parser, "NAME=VALUE", "N")


def sweep_arguments(parser: Parser) -> None:
    _submitting_arguments(parser, "NAME=V1,V2", "N1,N2")


@contextmanager
def _prepared(arguments: Namespace, *, lists: bool) -> Iterator[tuple[Client, list[Json], Json]]:
    """Sync, and give a client, the runs that the command line asks for, and their options."""
    with synced(arguments) as (client, inputs):
        options = _options(arguments, inputs)
        axes, seeds = given_values(arguments, inputs, lists=lists)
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
    waiting_arguments(parser)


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
