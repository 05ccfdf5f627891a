"""`fluksio reproduce`, `diff`, `checkout`, `lineage` and `gc`."""

import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import redirect_stdout

from fluksio.cli.engines import connect, engine_arguments, one_run_arguments
from fluksio.cli.output import Json, count, print_json, report, size, warn
from fluksio.errors import ClientError
from fluksio.sdk.discovery import lies_in
from fluksio.sdk.handle import RunHandle
from fluksio_core.interfaces import Verb
from fluksio_provenance.printing import print_comparison, print_lineage

UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
NOT_THE_SAME = 2


def _seconds(text: str) -> float:
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?([smhd]?)", text.strip())
    if match is None:
        raise ArgumentTypeError(f"'{text}' is not a time such as 90s, 30m, 12h or 7d")
    return float(match[1]) * UNITS[match[2]]


def _age(text: str) -> float:
    seconds = _seconds(text)
    if seconds and text.strip()[-1].isdigit():  # whoever means days would lose files
        raise ArgumentTypeError(f"'{text}' needs a unit, as in 90s, 30m, 12h or 7d")
    return seconds


def reproduce_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = f"Exits with 1 if the new run fails, and {NOT_THE_SAME} if its result differs."
    add("run", metavar="RUN")
    add("--overwrite", action="store_true", help="even if its nodes write over changed files")
    add("--wait", action="store_true", default=True, help="wait, and report (the default)")
    add("--no-wait", dest="wait", action="store_false", help="only submit")
    add("--follow", action="store_true", help="show values and logs as they come")
    add("--timeout", type=_seconds, default=0.0, metavar="S", help="wait for S seconds at most")
    engine_arguments(parser)


def reproduce(arguments: Namespace) -> int:
    from fluksio.cli.waiting import is_to_wait, submit_and_wait

    with connect(arguments, "own") as client:
        original, new = client.run(arguments.run), []
        folder = client.provenance(original["id"])["folder"]
        if folder and not lies_in(os.getcwd(), folder):
            warn(f"Its nodes read and write in {folder}, not here. If that has moved, sync first.")

        def submit() -> list[Json]:
            new.append(client.reproduce(original["id"], overwrite=arguments.overwrite).row)
            return new

        waits = is_to_wait(arguments)
        beside_json = waits and arguments.json
        waiting = Namespace(**vars(arguments) | {"flow": original["flow"]})
        waiting.json = arguments.json and not waits
        with redirect_stdout(sys.stderr if beside_json else sys.stdout):
            failed = submit_and_wait(client, waiting, submit, single=True)
        if not waits:
            return 0
        diff = client.diff(original["id"], new[0]["id"])
    if arguments.json:
        print_json(diff)
    else:
        print()
        print_comparison(diff, everything=False)
    return failed or NOT_THE_SAME * (diff["same"]["result"] is False)


def diff_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar="A")
    parser.add_argument("b", metavar="B")
    engine_arguments(parser)


def diff(arguments: Namespace) -> int:
    with connect(arguments) as client:
        found = client.diff(arguments.a, arguments.b)
    if arguments.json:
        print_json(found)
    else:
        print_comparison(found, everything=True)
    return 0


def checkout_arguments(parser: ArgumentParser) -> None:
    one_run_arguments(parser)
    parser.add_argument("folder", metavar="DIR", help="no file in it is overwritten")


def checkout(arguments: Namespace) -> int:
    with connect(arguments) as client:
        names = client.checkout(arguments.run, arguments.folder)
    line = f"Wrote {count(len(names), 'file')} to {arguments.folder}"
    return report({"folder": arguments.folder, "files": names}, [line], as_json=arguments.json)


def lineage_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("subject", metavar="DIGEST|RUN", help="sha256:<hex>, or a run")
    add("name", nargs="?", metavar="NAME", help="with a run, one of its artifacts")
    add("--limit", type=int, default=20, metavar="N", help="of each list (20)")
    engine_arguments(parser)


def lineage(arguments: Namespace) -> int:
    digest = arguments.subject
    if digest.startswith("sha256:") == bool(arguments.name):
        raise ClientError("Write `fluksio lineage sha256:<hex>` or `fluksio lineage RUN NAME`.")
    with connect(arguments) as client:
        if arguments.name:
            digest = RunHandle(client, client.run(digest)).artifact(arguments.name)["digest"]
        found = client.lineage(digest, arguments.limit)
    if arguments.json:
        print_json(found)
    else:
        print_lineage(found)
    return 0


def gc_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--dry-run", action="store_true", help="say what would be freed, and delete nothing")
    add("--older-than", type=_age, metavar="T", help="keep what was saved within T (1h)")
    engine_arguments(parser)


def gc(arguments: Namespace) -> int:
    with connect(arguments) as client:
        outcome = client.gc(dry_run=arguments.dry_run, older_than=arguments.older_than)

    def amount(name: str) -> str:
        return f"{count(outcome[name]['count'], 'artifact')} ({size(outcome[name]['size'])})"

    lines = [f"{b['digest']}  {size(b['size'])}" for b in outcome["largest"] if arguments.dry_run]
    if 0 < len(lines) < outcome["freed"]["count"]:
        lines.append(f"and {outcome['freed']['count'] - len(lines)} smaller")
    verb = "Would free" if arguments.dry_run else "Freed"
    lines.append(f"{verb} {amount('freed')}. Still referred to: {amount('referenced')}.")
    if outcome["recent"]["count"]:
        lines.append(
            f"Kept for now: {amount('recent')}, saved within --older-than or since a running run "
            "started."
        )
    return report(outcome, lines, as_json=arguments.json)


VERBS = [
    Verb("reproduce", "run a run's stored code again, and compare", reproduce_arguments, reproduce),
    Verb("diff", "show two runs side by side", diff_arguments, diff),
    Verb("checkout", "write a run's code into a folder", checkout_arguments, checkout),
    Verb("lineage", "list the runs that made and used an artifact", lineage_arguments, lineage),
    Verb("gc", "delete the artifacts that nothing refers to", gc_arguments, gc),
]
