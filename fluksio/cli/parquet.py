"""Writes an export as Parquet, with a type for each column, a row group at a time."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import csv
from pyarrow.parquet import ParquetWriter

from fluksio.sdk.client import Client, Json

GROUP_CELLS, GROUP_BYTES = 1 << 19, 4 << 20
TEXT, WHOLE, FLOAT, MOMENT = pa.string(), pa.int64(), pa.float64(), pa.timestamp("us", "UTC")
POINTS = pa.schema({"run": TEXT, "name": TEXT, "step": WHOLE, "ts": FLOAT, "value": FLOAT})
RUNS = {
    **dict.fromkeys(("id", "flow", "status"), TEXT),
    **dict.fromkeys(("created_at", "started_at", "finished_at"), MOMENT),
    "duration_ms": FLOAT,
    "seed": WHOLE,
    **dict.fromkeys(("group_id", "parent_id", "code_digest", "origin_commit"), TEXT),
}


def write_parquet(client: Client, table: str, selectors: Json, file: BinaryIO) -> None:
    if table == "metrics":
        _write_points(client.export_blocks(table, "csv", **selectors), file)
    else:
        _write_runs(client.export_rows(table, **selectors), file)


def _write_points(blocks: Iterator[bytes], file: BinaryIO) -> None:
    reading = csv.ReadOptions(use_threads=False, column_names=POINTS.names)
    parsing = csv.ParseOptions(newlines_in_values=True)
    typing = csv.ConvertOptions(column_types=POINTS, null_values=[])  # NaN is a value
    with ParquetWriter(file, POINTS, use_dictionary=["run", "name"]) as writer:
        for lines in _whole_lines(blocks):
            writer.write_table(csv.read_csv(pa.BufferReader(lines), reading, parsing, typing))


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """CSV after its header, cut between rows into pieces of a row group each."""
    text = bytearray(next(blocks).partition(b"\n")[2])
    for block in blocks:
        text += block
        if len(text) >= GROUP_BYTES:
            end = text.rfind(b"\n") + 1
            while text.count(b'"', 0, end) % 2:  # that line break is part of a name
                end = text.rfind(b"\n", 0, end - 1) + 1
            yield bytes(text[:end])
            del text[:end]
    if text:
        yield bytes(text)


def _write_runs(rows: Iterator[Json], file: BinaryIO) -> None:
    # A column's type is known only after its last value, so the rows wait in a file.
    kinds: dict[str, set[type]] = defaultdict(set)
    with tempfile.TemporaryFile("w+") as spool:
        for row in rows:
            print(json.dumps(row), file=spool)
            for column, value in row.items():
                kinds[column].update(() if value is None else [_kind(value)])
        types = RUNS | {name: _type(found) for name, found in kinds.items() if name not in RUNS}
        schema = pa.schema({_text(name): kind for name, kind in types.items()})
        spool.seek(0)
        with ParquetWriter(file, schema) as writer:
            while group := list(map(json.loads, islice(spool, GROUP_CELLS // len(types) + 1))):
                columns = [_column([row[n] for row in group], kind) for n, kind in types.items()]
                writer.write_table(pa.table(columns, schema=schema))


def _kind(value: Any) -> type:
    return object if type(value) is int and not -(2**63) <= value < 2**63 else type(value)


def _type(kinds: set[type]) -> Any:
    """A column of lists, or of values of several kinds, holds them as text."""
    if kinds == {bool}:
        return pa.bool_()
    if kinds == {int}:
        return WHOLE
    return FLOAT if kinds <= {int, float} else TEXT


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text.encode(errors="backslashreplace").decode()


def _column(values: list[Any], kind: Any) -> Any:
    read: Any = {TEXT: _text, FLOAT: float, MOMENT: datetime.fromisoformat}.get(kind)
    if read:
        values = [None if value is None else read(value) for value in values]
    return pa.array(values, kind)
