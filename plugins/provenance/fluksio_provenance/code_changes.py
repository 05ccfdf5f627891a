"""How the code of two runs differs, file by file and line by line."""

import hashlib
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from fluksio_core.encoding import Json
from fluksio_provenance.record import Record

# Matching takes quadratic time at worst.
LONGEST_CHANGE = 5000
MOST_LINES = 50_000
MOST_BYTES = 4 << 20
CONTEXT = 3
TOO_LONG = "It is too long to show. `fluksio checkout` writes it out."


class Piece(NamedTuple):
    digest: str
    read: Callable[[], bytes] | None
    """None for a pickle."""


ABSENT = Piece("", bytes)


def _pieces(record: Record) -> dict[str, Piece]:
    pieces = {name: Piece(d, partial(record.read, d)) for name, d in record.files.items()}
    for node in record.flow.nodes:
        if pickled := node.document["pickle"]:
            pieces[f"node {node.id}"] = Piece(pickled["digest"], None)
        elif (source := node.document["source"]) is not None:
            digest = hashlib.sha256(source.encode()).hexdigest()
            pieces[f"node {node.id}"] = Piece(digest, source.encode)
    return pieces


def code_changes(a: Record, b: Record, *, files_shown: bool) -> Iterator[Json]:
    """A project has files that no flow shows, and one of them may hold a key."""
    before, after = _pieces(a), _pieces(b)
    lines_left, bytes_left = MOST_LINES, MOST_BYTES
    for name in sorted(before | after):
        old, new = before.get(name, ABSENT), after.get(name, ABSENT)
        if old.digest == new.digest:
            continue
        status = "added" if old is ABSENT else "removed" if new is ABSENT else "changed"
        change: Json = {"name": name, "same": False, "status": status}
        if not (old.read and new.read):
            yield change | {"hunks": [], "note": "It is a pickled function, which has no lines."}
            continue
        if not files_shown and (name in a.files or name in b.files):
            yield change | {"hunks": [], "note": "Its lines are shown to members and admins."}
            continue
        contents = (old.read(), new.read()) if min(lines_left, bytes_left) > 0 else None
        hunks = None
        if contents and sum(map(len, contents)) <= bytes_left:
            sides = [_lines(content) for content in contents]
            lines_left -= sum(map(len, sides))
            bytes_left -= sum(map(len, contents))
            hunks = _hunks(*sides) if lines_left >= 0 else None
        yield change | ({"hunks": [], "note": TOO_LONG} if hunks is None else {"hunks": hunks})


def _lines(content: bytes) -> list[str]:
    """With their endings, so that a change of those alone is one too."""
    return [line.decode(errors="backslashreplace") for line in content.splitlines(keepends=True)]


def _common(old: list[str], new: list[str]) -> int:
    unequal = (i for i, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(unequal, min(len(old), len(new)))


def _hunks(old: list[str], new: list[str]) -> list[list[Any]] | None:
    """Rows of a line's number and text in each run, with None for a side that has no such line."""
    start = max(0, _common(old, new) - CONTEXT)
    old, new = old[start:], new[start:]
    end = max(0, _common(old[::-1], new[::-1]) - CONTEXT)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if min(len(old), len(new)) > LONGEST_CHANGE:
        return None

    def side(lines: list[str], index: int | None) -> list[Any]:
        return [None, None] if index is None else [start + index + 1, lines[index]]

    return [
        [
            side(old, i) + side(new, j)
            for _, old_from, old_to, new_from, new_to in group
            for i, j in zip_longest(range(old_from, old_to), range(new_from, new_to))
        ]
        for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT)
    ]
