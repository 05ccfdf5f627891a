"""Series are columns: points are packed into chunks, beside one summary row per series.

A chunk is little-endian float64 times, then values, then int64 steps unless those are consecutive.
Its outline is a few of its points, from which a chart of the whole can be drawn: both ends, and
the extremes of each block.
"""

import math
import struct
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress

from fluksio_core.store.database import Row

CHUNK = 16_384
# A shorter last chunk is written again as it grows, so that a slow emitter makes few rows.
SETTLED = 256
BLOCK = 128
OUTLINED = struct.Struct("<qdd")  # step, time, value


@dataclass
class Points:
    steps: "array[int]" = field(default_factory=lambda: array("q"))
    times: "array[float]" = field(default_factory=lambda: array("d"))
    values: "array[float]" = field(default_factory=lambda: array("d"))

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, part: slice) -> "Points":
        return Points(self.steps[part], self.times[part], self.values[part])

    def append(self, step: int, time: float, value: float) -> None:
        self.steps.append(step)
        self.times.append(time)
        self.values.append(value)

    def extend(self, other: "Points") -> None:
        self.steps += other.steps
        self.times += other.times
        self.values += other.values


def extremes(values: list[float], parts: Iterable[tuple[int, int]]) -> list[int]:
    """Indices of both ends, and of each part's least, greatest and first non-finite value."""
    kept, all_finite = {0, len(values) - 1}, math.isfinite(sum(values))
    for start, end in parts:
        part = finite = values[start:end]
        if not (all_finite or math.isfinite(sum(part))):
            flags = list(map(math.isfinite, part))
            finite = list(compress(part, flags))
            kept.update([start + flags.index(False)] if len(finite) < len(part) else [])
        if finite:
            kept.update((start + part.index(min(finite)), start + part.index(max(finite))))
    return sorted(kept)


def _outline(points: Points) -> bytes:
    steps, times, values = points.steps, points.times, points.values.tolist()
    kept = extremes(values, ((start, start + BLOCK) for start in range(0, len(values), BLOCK)))
    return b"".join([OUTLINED.pack(steps[i], times[i], values[i]) for i in kept])


def unpack_outlines(outlines: Iterable[bytes]) -> Points:
    data = b"".join(outlines)
    numbers = array("d", data)
    return Points(array("q", data)[::3], numbers[1::3], numbers[2::3])


def _pack(points: Points) -> Row:
    first, count = points.steps[0], len(points)
    steps = b"" if points.steps[-1] - first == count - 1 else points.steps.tobytes()
    data = points.times.tobytes() + points.values.tobytes() + steps
    return {"first_step": first, "count": count, "outline": _outline(points), "data": data}


def unpack(chunks: Iterable[Row], stride: int = 1) -> Iterator[Points]:
    """Every `stride`th point of a series, a chunk at a time."""
    seen = 0
    for chunk in chunks:
        first, count, data = chunk["first_step"], chunk["count"], bytes(chunk["data"])
        wanted = slice(-seen % stride, None, stride)
        stored = array("q", data[16 * count :])
        steps = stored[wanted] if stored else array("q", range(first, first + count)[wanted])
        times, values = array("d", data[: 8 * count]), array("d", data[8 * count : 16 * count])
        yield Points(steps, times[wanted], values[wanted])
        seen += count


class SeriesWriter:
    """The points of one series that are not yet in a settled chunk, and its summary."""

    def __init__(self) -> None:
        self.open = Points()
        self._count = 0
        self._last = self._min = self._max = math.nan

    def add(self, points: Points) -> None:
        self.open.extend(points)
        self._count += len(points)
        self._last = points.values[-1]
        numbers = points.values.tolist()
        numbers += (self._min, self._max) if self._min == self._min else ()
        if math.isnan(sum(numbers)):
            numbers = [number for number in numbers if number == number]
        self._min, self._max = min(numbers, default=math.nan), max(numbers, default=math.nan)

    def summary(self) -> Row:
        numbers = {"last": self._last, "min": self._min, "max": self._max}
        return {"count": self._count} | {k: v if v == v else None for k, v in numbers.items()}

    def take_chunks(self) -> list[Row]:
        parts = [self.open[start : start + CHUNK] for start in range(0, len(self.open), CHUNK)]
        self.open = parts[-1] if parts and len(parts[-1]) < SETTLED else Points()
        return [_pack(part) for part in parts]
