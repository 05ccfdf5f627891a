"""`fluksio plugins`."""

from argparse import ArgumentParser, Namespace

from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.output import print_json, print_table


def plugins_arguments(parser: ArgumentParser) -> None:
    engine_arguments(parser)


def plugins(arguments: Namespace) -> int:
    with connect(arguments) as client:
        found = client.request("GET", "/plugins")
    if arguments.json:
        print_json(found)
    else:
        rows = [
            [p["name"], p["distribution"], ", ".join(p["hooks"]) if p["loaded"] else "(disabled)"]
            for p in found
        ]
        print_table(["plugin", "from", "hooks"], rows)
    return 0
