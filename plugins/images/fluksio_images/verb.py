"""`fluksio images`."""

from argparse import ArgumentParser, Namespace

from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.output import brief, print_json, print_table, report, size
from fluksio.errors import ClientError
from fluksio.sdk.client import Client
from fluksio_core.interfaces import Verb


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run")
    add("name", nargs="?", help="the port whose steps to list")
    add("--step", type=int, default=0, metavar="N", help="the first to list, or the one to save")
    add("--limit", type=int, default=100, metavar="N", help="how many to list (100)")
    add("-o", "--output", metavar="FILE", help="save the image of --step")
    engine_arguments(parser)


def run(arguments: Namespace) -> int:
    if arguments.output and not arguments.name:
        raise ClientError(f"Name the port. `fluksio images {arguments.run}` lists them.")
    with connect(arguments) as client:
        if arguments.output:
            return _save(client, arguments)
        if arguments.name:
            found = client.images(arguments.run, arguments.name, arguments.step, arguments.limit)
            header = ["step", "image", "digest"]
            rows = [
                [str(i["step"]), brief(i["reference"]), i["reference"]["digest"]] for i in found
            ]
        else:
            found = client.image_ports(arguments.run)
            header, rows = ["port", "images"], [[p["name"], str(p["count"])] for p in found]
    if arguments.json:
        print_json(found)
    elif rows:
        print_table(header, rows)
    else:
        print(f"Run {arguments.run} has no images" + " there" * bool(arguments.name) + ".")
    return 0


def _save(client: Client, arguments: Namespace) -> int:
    found = client.images(arguments.run, arguments.name, arguments.step, 1)
    if not found:
        raise ClientError(
            f"Port '{arguments.name}' has no image at step {arguments.step}. "
            f"`fluksio images {arguments.run}` counts them."
        )
    reference, path = found[0]["reference"], arguments.output
    client.download_to(reference["digest"], path)
    line = f"{path}  {size(reference['size'])}"
    return report(found[0] | {"path": path}, [line], as_json=arguments.json)


IMAGES = Verb("images", "list the images that a run emitted, or save one", add_arguments, run)
