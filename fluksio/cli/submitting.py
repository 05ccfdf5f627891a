"""The verbs that submit: `run`, `sweep` and `retry`."""

import itertools
import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from fluksio.cli import Parser
from fluksio.cli.asking import (
    flow_arguments,
    given_options,
    given_values,
    synced,
    waiting_arguments,
)
from fluksio.cli.engines import connect, named_runs
from fluksio.cli.filtering import bulk_arguments, require_one_choice, warn_of_refusals
from fluksio.cli.waiting import submit_and_wait
from fluksio.errors import ClientError
from fluksio.sdk.client import PENDING, Client, Json

BUILT_AT_ONCE = 100_000  # so many are simply sent, for the engine to take or refuse


def _submitting_arguments(parser: Parser, param: str, seed: str) -> None:
    flow_arguments(parser, param, seed)
    parser.add_argument(
        "--defaults", action="store_true", help="no effect: inputs not given keep their defaults"
    )
    waiting_arguments(parser)


def run_arguments(parser: Parser) -> None:
    _submitting_arguments(parser, "NAME=VALUE", "N")


def sweep_arguments(parser: Parser) -> None:
    _submitting_arguments(parser, "NAME=V1,V2", "N1,N2")


@contextmanager
def _prepared(arguments: Namespace, *, lists: bool) -> Iterator[tuple[Client, list[Json], Json]]:
    """Sync, and give a client, the runs that the command line asks for, and their options."""
    with synced(arguments) as (client, inputs):
        options = given_options(arguments, inputs) | {"cause": "cli"} | arguments.as_sent
        axes, seeds = given_values(arguments, inputs, lists=lists)
        _require_room(client, math.prod(map(len, [seeds, *axes.values()])))
        combinations = itertools.product(*axes.values(), seeds)
        yield (
            client,
            [{"params": dict(zip(axes, c, strict=False)), "seed": c[-1]} for c in combinations],
            options,
        )


def _require_room(client: Client, total: int) -> None:
    """The limit is the engine's, which may have other variables than this shell."""
    if total > BUILT_AT_ONCE and total > (most := client.request("GET", "/limits")["sweep"]):
        raise ClientError(
            f"That makes {total} runs, and this engine takes {most} in a sweep "
            "(FLUKSIO_MAX_SWEEP). Split it."
        )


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
    bulk_arguments(parser)
    parser.set_defaults(flow="")
    waiting_arguments(parser)


def retry(arguments: Namespace) -> int:
    ways = "the runs to retry, a sweep with --group"
    require_one_choice(arguments, [arguments.runs or arguments.group], ways)
    if arguments.where and arguments.resume:
        raise ClientError("--resume takes runs or a sweep, and no filter. Name those.")
    with connect(arguments, "own") as client:
        runs = named_runs(client, arguments.runs)
        for run in runs:
            if run["status"] in PENDING:
                raise ClientError(
                    f"Run {run['id']} is still {run['status']}. Wait for it, or cancel it."
                )

        left_out = 0

        def submit() -> list[Json]:
            nonlocal left_out
            if arguments.where:
                outcome = client.retry_where(arguments.where, arguments.expect)
                left_out = warn_of_refusals(outcome)
                return list(outcome["runs"])
            one = client.resume if arguments.resume else client.retry
            group = client.resume_group if arguments.resume else client.retry_group
            rows = [one(run["id"]) for run in runs]
            return rows + (group(arguments.group) if arguments.group else [])

        single = len(runs) == 1 and not arguments.group
        return submit_and_wait(client, arguments, submit, single=single) or left_out
