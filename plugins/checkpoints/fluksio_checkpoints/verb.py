"""`fluksio checkpoints`."""

from argparse import ArgumentParser, Namespace

from fluksio.cli.engines import connect, one_run_arguments
from fluksio.cli.output import assignments, print_json, print_table, size
from fluksio_core.encoding import Json
from fluksio_core.interfaces import Verb


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "`fluksio retry RUN --resume` goes on from them."
    one_run_arguments(parser)


def run(arguments: Namespace) -> int:
    with connect(arguments) as client:
        checkpoints = client.checkpoints(arguments.run)
    if arguments.json:
        print_json(checkpoints)
    elif checkpoints:
        print_table(["node", "saved", "by run", "size", "steps"], list(map(_row, checkpoints)))
        for doubtful in (checkpoint for checkpoint in checkpoints if checkpoint["doubt"]):
            print(f"{doubtful['node']} may lose or double a point, as {doubtful['doubt']}.")
    else:
        print(f"Run {arguments.run} has no checkpoint. A node saves one with `save_checkpoint`.")
    return 0


def _row(checkpoint: Json) -> list[str]:
    saved, amount = checkpoint["saved_at"][:19] + "Z", size(checkpoint["reference"]["size"])
    return [checkpoint["node"], saved, checkpoint["run"], amount, assignments(checkpoint["steps"])]


CHECKPOINTS = Verb("checkpoints", "list what a run would resume from", add_arguments, run)
