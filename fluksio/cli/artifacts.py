"""`fluksio artifacts`."""

import os
from argparse import ArgumentParser, Namespace

from fluksio.cli.engines import connect, one_run_arguments
from fluksio.cli.output import (
    open_stream,
    print_json,
    print_table,
    report,
    size,
)
from fluksio.errors import ClientError
from fluksio.sdk.client import Client, Json, RunHandle


def artifacts_arguments(parser: ArgumentParser) -> None:
    one_run_arguments(parser)
    parser.add_argument("name", nargs="?", help="the artifact to download")
    parser.add_argument("-o", "--output", metavar="PATH", help="a file, a folder, or - for stdout")


def artifacts(arguments: Namespace) -> int:
    with connect(arguments) as client:
        run = RunHandle(client, client.run(arguments.run))
        if arguments.name:
            return _download(client, run.artifact(arguments.name), arguments)
    if arguments.output:
        raise ClientError(
            f"Name the artifact to download. `fluksio artifacts {run.id}` lists them."
        )
    if arguments.json:
        print_json(run.artifacts)
    elif not run.artifacts:
        print(f"Run {run.id} has no artifacts.")
    else:
        rows = [[a["name"], a["filename"], size(a["size"]), a["digest"]] for a in run.artifacts]
        print_table(["name", "file", "size", "digest"], rows)
    return 0


def _download(client: Client, artifact: Json, arguments: Namespace) -> int:
    from fluksio.sdk.runtime import runner

    path = arguments.output or "."
    if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
        with open_stream(path) as pipe:
            pipe.writelines(client.download_blocks(artifact["digest"]))
        return 0
    if os.path.isdir(path) or path.endswith("/"):
        # The node chose this name, so it gets no say in the folder, and replaces nothing.
        name = os.path.basename(artifact["filename"]).lstrip(".") or os.path.basename(
            artifact["name"]
        )
        path = os.path.join(path, name + ".tar" * (artifact["media_type"] == runner.FOLDER))
        if os.path.lexists(path):
            raise ClientError(f"{path} exists. To replace it, name it with -o.")
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    if artifact["media_type"] == runner.FOLDER and not path.endswith(".tar"):
        _unpack(client, artifact, os.path.abspath(path))
    else:
        client.download_to(artifact["digest"], path)
    line = f"{path}  {size(artifact['size'])}"
    return report(artifact | {"path": path}, [line], as_json=arguments.json)


def _unpack(client: Client, artifact: Json, folder: str) -> None:
    from tempfile import TemporaryDirectory

    from fluksio.sdk.runtime import runner

    if os.path.lexists(folder):
        raise ClientError(f"{folder} is a file, and the artifact is a folder. Name a new folder.")
    with TemporaryDirectory(dir=os.path.dirname(folder)) as beside:  # whole, or not at all
        client.download_to(artifact["digest"], f"{beside}/packed")
        try:
            runner.unpack(f"{beside}/packed", f"{beside}/unpacked")
        except runner.NodeError as error:
            raise ClientError(f"{error} To get it packed, name a .tar file.") from None
        os.rename(f"{beside}/unpacked", folder)
