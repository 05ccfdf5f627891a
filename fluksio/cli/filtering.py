"""The flags by which verbs take a filter."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from typing import Any

from fluksio.cli.output import Json, count, warn
from fluksio.errors import ClientError

EXAMPLE = "'param.lr < 0.01 and tag = \"best\"'"


class _Filter(Action):
    """An unset shell variable, or a second filter, must not quietly choose more runs."""

    def __call__(self, parser: ArgumentParser, found: Namespace, text: Any, *_: Any) -> None:
        if found.where:
            raise ArgumentError(self, "give it once, and join the filters with `and`")
        if not text.strip():
            raise ArgumentError(self, f"it is empty; write one such as {EXAMPLE}")
        found.where = text


def where_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--where", action=_Filter, metavar="FILTER", help=f"the runs that match, as in {EXAMPLE}"
    )


def listing_arguments(parser: ArgumentParser) -> None:
    where_argument(parser)
    parser.add_argument("--sort", metavar="FIELD", help="by this field, such as metric.score")
    parser.add_argument("--order", choices=("desc", "asc"), help="the greatest first (desc)")


def bulk_arguments(parser: ArgumentParser) -> None:
    where_argument(parser)
    parser.add_argument(
        "--expect", type=int, metavar="N", help="do nothing unless --where matches just N runs"
    )


def require_one_choice(arguments: Namespace, others: list[object], ways: str) -> None:
    """Runs are chosen by a filter or in one other way. `ways` names the others."""
    if sum(map(bool, [arguments.where, *others])) != 1:
        raise ClientError(f"Name either {ways}, or a filter with --where.")
    if arguments.expect is not None and not arguments.where:
        raise ClientError("--expect counts what --where matches. Give both, or neither.")


def warn_of_refusals(outcome: Json) -> int:
    """Say which runs a bulk action left out, and give the exit code."""
    failed = outcome["failed"]
    if failed:
        warn(f"{count(len(failed), 'run')} left out. {failed[0]['detail']}")
    return int(bool(failed))
