"""`fluksio annotate`."""

from argparse import ArgumentParser, Namespace

from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.filtering import bulk_arguments, require_one_choice
from fluksio.cli.output import count, report
from fluksio.errors import ClientError
from fluksio_core.interfaces import Verb


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="*", metavar="RUN")
    bulk_arguments(parser)
    add("--name", help="the new name; '' takes it away")
    add("--note", metavar="TEXT", help="the new note; '' takes it away")
    add("--tag", dest="add_tags", action="append", metavar="TAG", help="a tag to add")
    add("--untag", dest="remove_tags", action="append", metavar="TAG", help="a tag to remove")
    engine_arguments(parser)


def run(arguments: Namespace) -> int:
    require_one_choice(arguments, [arguments.runs], "the runs to annotate")
    given = {name: vars(arguments)[name] for name in ("name", "note", "add_tags", "remove_tags")}
    changes = {name: value for name, value in given.items() if value is not None}
    if not changes:
        raise ClientError("Say what to change, with --name, --note, --tag or --untag.")
    with connect(arguments) as client:
        if arguments.where:
            number = client.annotate_where(arguments.where, arguments.expect, **changes)
        else:
            body = {"ids": arguments.runs} | changes
            number = client.request("POST", "/query/annotate", body)["count"]
    return report({"count": number}, [f"annotated {count(number, 'run')}"], as_json=arguments.json)


ANNOTATE = Verb("annotate", "name, tag or add a note to runs", add_arguments, run)
