"""Runs as tuples of comparable values, on shelves that each hold one flow, status and shape."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import itemgetter
from types import EllipsisType, NoneType
from typing import Any

Entry = tuple[Any, ...]
Selection = list[tuple["Shelf", list[Entry]]]
# What each entry opens with. The order of submission stands for `created_at`.
FIXED = ("created_at", "id", "group_id", "flow", "status", "duration_ms", "seed", "")
SEQ, ID, GROUP, ABSENT = 0, 1, 2, len(FIXED) - 1
# Whichever way a column is sorted: numbers, then text, then NaN, then no value.
RANKS: tuple[Any, ...] = ((int, float), str, EllipsisType, NoneType)
SAMPLE_STEP = 16


class Shelf:
    def __init__(self, flow: str, status: str, paths: Sequence[str], first: Entry) -> None:
        self.flow, self.status, self.paths = flow, status, paths
        self.positions = {name: position for position, name in enumerate((*FIXED, *paths))}
        self.entries: dict[int, Entry] = {}
        self._first = first
        self._never_varied = set(range(len(first)))

    def add(self, entry: Entry) -> None:
        self.entries[entry[SEQ]] = entry
        first = self._first
        self._never_varied.difference_update(
            [at for at in self._never_varied if entry[at] != first[at]]
        )

    def varies(self, position: int, entries: list[Entry]) -> bool:
        if position in self._never_varied:
            return False
        # A grid's slowest axis changes late, which a few entries far apart show at once.
        first, spread = entries[0][position], entries[:: -(len(entries) // SAMPLE_STEP + 1)]
        return any(entry[position] != first for entry in chain(spread, entries))


def varying(selection: Selection, prefix: str) -> list[str]:
    """The columns with a prefix in which the selected runs differ. Lacking one is differing."""
    firsts: dict[str, list[Any]] = defaultdict(list)
    found = set()
    for shelf, entries in selection:
        for name, position in shelf.positions.items():
            if name.startswith(prefix) and name not in found:
                firsts[name].append(entries[0][position])
                if shelf.varies(position, entries):
                    found.add(name)
    for name, values in firsts.items():
        if len(values) < len(selection) or len(set(values)) > 1:
            found.add(name)
    return sorted(found)


def leading_ids(selection: Selection, column: str, descending: bool, count: int) -> list[str]:
    """The first runs in a column's order. Among equals the newest comes first."""
    ids: list[str] = []
    sign = 1 if descending else -1
    for rank in RANKS:
        if len(ids) >= count:
            break
        ordered = rank not in (EllipsisType, NoneType)
        leaders = []
        for shelf, entries in selection:
            at = shelf.positions.get(column, ABSENT)
            ranked = [entry for entry in entries if isinstance(entry[at], rank)]
            best = _best(ranked, at if ordered else None, descending, count)
            leaders += [(entry[at], sign * entry[SEQ], entry[ID]) for entry in best]
        leaders.sort(reverse=descending)  # merges what each shelf has sorted
        ids += map(itemgetter(2), leaders)
    return ids[:count]


def _best(entries: list[Entry], at: int | None, descending: bool, count: int) -> Iterable[Entry]:
    if at is not None and len(entries) > count * SAMPLE_STEP:
        # What is worse than the last that is wanted of a sample is not wanted of the whole.
        bar = sorted(map(itemgetter(at), entries[::SAMPLE_STEP]), reverse=descending)[count - 1]
        if descending:
            entries = [entry for entry in entries if entry[at] >= bar]
        else:
            entries = [entry for entry in entries if entry[at] <= bar]
    entries.sort(key=itemgetter(SEQ), reverse=True)
    if at is not None:
        entries.sort(key=itemgetter(at), reverse=descending)
    return entries[:count]
