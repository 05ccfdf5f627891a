"""`fluksio export`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import BinaryIO

from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.filtering import listing_arguments
from fluksio.cli.output import open_stream, report
from fluksio.errors import ClientError
from fluksio.sdk.client import Json
from fluksio.sdk.files import whole_file

FORMATS = ("csv", "jsonl", "parquet")
EXTENSIONS = {f".{name}": name for name in FORMATS} | {".ndjson": "jsonl", ".pq": "parquet"}
SHARED = ("flow", "ids", "group", "status", "since", "until", "where", "sort", "order")
OWN = {"metrics": ("name", "stride"), "runs": ("params", "metrics")}


def export_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("table", choices=tuple(OWN), help="a row per point, or a row per run")
    add("--flow", metavar="F", help="only this flow's runs")
    add("--run", dest="ids", action="extend", nargs="+", metavar="ID", help="only these runs")
    add("--group", metavar="ID", help="only this sweep's")
    add("--status", help="only those ok, error, ...")
    add("--since", metavar="TIME", help="only those submitted at or after it (ISO 8601; UTC)")
    add("--until", metavar="TIME", help="only those submitted before it")
    listing_arguments(parser)
    add("--format", choices=FORMATS, help="by the extension of -o, or else csv")
    add("-o", "--output", default="-", metavar="FILE", help="where to write (standard output)")
    add("--list", action="store_true", help="print the names that the runs have, and no rows")
    add("--name", action="append", metavar="A,B", help="metrics: only these series")
    add("--stride", type=int, metavar="N", help="metrics: every Nth point of each series")
    add("--params", action="append", metavar="A,B", help="runs: these, or *, not the varied ones")
    add("--metrics", action="append", metavar="A,B", help="runs: only these parts of the result")
    engine_arguments(parser)


def export(arguments: Namespace) -> int:
    table, selectors = arguments.table, _selectors(arguments)
    if arguments.list:
        with connect(arguments) as client:
            names = client.export_names(table, **selectors)
        return report(names, names, as_json=arguments.json)
    format = _format(arguments)
    with connect(arguments) as client, _writing(arguments.output) as file:
        if format == "parquet":
            from fluksio.cli.parquet import write_parquet

            write_parquet(client, table, selectors, file)
        else:
            file.writelines(client.export_blocks(table, format, **selectors))
    return 0


def _selectors(arguments: Namespace) -> Json:
    if arguments.group == "":  # an unset shell variable must not choose every run
        raise ClientError("--group is empty. Give a sweep's id, or leave it out to export all.")
    for table, names in OWN.items():
        for name in names if table != arguments.table else ():
            if getattr(arguments, name) is not None:
                raise ClientError(f"--{name} belongs to `fluksio export {table}`. Leave it out.")
    return {name: getattr(arguments, name) for name in (*SHARED, *OWN[arguments.table])}


def _format(arguments: Namespace) -> str:
    by_extension = EXTENSIONS.get(os.path.splitext(arguments.output)[1].lower())
    format: str = arguments.format or by_extension or ("jsonl" if arguments.json else "csv")
    if format == "parquet" and not find_spec("pyarrow"):
        raise ClientError("Parquet needs pyarrow. Install fluksio-core[parquet], or write csv.")
    if format == "parquet" and arguments.output == "-" and sys.stdout.isatty():
        raise ClientError("Parquet is not text. Name a file with -o.")
    return format


def _writing(path: str) -> AbstractContextManager[BinaryIO]:
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        return open_stream(path)
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return whole_file(path)
