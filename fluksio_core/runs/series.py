"""Series are columns: points are packed into chunks, beside one summary row per series.

A chunk is little-endian float64 times, then values, then int64 steps unless those are consecutive.
"""

import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from fluksio_core.store.database import Row

CHUNK = 16_384
# A shorter last chunk is written again as it grows, so that a slow emitter makes few rows.
SETTLED = 256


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


def _pack(points: Points) -> Row:
    first, count = points.steps[0], len(points)
    steps = b"" if points.steps[-1] - first == count - 1 else points.steps.tobytes()
    data = points.times.tobytes() + points.values.tobytes() + steps
    return {"first_step": first, "count": count, "data": data}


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
