"""Curves for a chart: cut to a range, and reduced to the extremes of each bucket.

A long curve is drawn from its chunks' outlines. Points are read only where those are too coarse.
"""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from fluksio_core.runs.metrics import Metrics
from fluksio_core.runs.series import BLOCK, OUTLINED, Points, extremes, unpack_outlines
from fluksio_core.store.database import Row

Numbers = Sequence[float]
AXES = ("step", "time")


class Curve(NamedTuple):
    xs: Numbers = ()
    ys: Numbers = ()
    total: int = 0
    """How many points the range holds."""


@dataclass(frozen=True)
class View:
    x: str = "step"
    points: int = 1500
    low: float = -math.inf
    high: float = math.inf


def joined(metrics: Metrics, run: Row, metric: str, x: str) -> tuple[Numbers, Numbers]:
    """Every point, against the step, elapsed time, or another metric at the steps they share."""
    points = metrics.whole(run, metric)
    if x == "step":
        return points.steps, points.values
    if x == "time":
        return [moment - points.times[0] for moment in points.times], points.values
    other = metrics.whole(run, x)
    if other.steps == points.steps:
        return other.values, points.values
    pairs = _paired(other, points)
    return [other.values[at] for at, _ in pairs], [points.values[at] for _, at in pairs]


def _paired(xs: Points, ys: Points) -> list[tuple[int, int]]:
    """Each message counts its own steps, so what one yield gave is a surer sign of a shared one."""
    by_step, by_time = ({key: at for at, key in enumerate(keys)} for keys in (xs.steps, xs.times))
    shared = [(by_step[step], at) for at, step in enumerate(ys.steps) if step in by_step]
    if all(xs.times[x] == ys.times[y] for x, y in shared):
        return shared
    together = [(by_time[moment], at) for at, moment in enumerate(ys.times) if moment in by_time]
    return together if 2 * len(together) > min(len(xs), len(ys)) else shared


def reduced(metrics: Metrics, run: Row, metric: str, view: View) -> Curve:
    for summary in metrics.summaries(run, metric):
        if view.x in AXES:
            return _along_axis(metrics, summary, view)
        whole = view == View(view.x, view.points) and _by_lookup(metrics, run, summary, view)
        return whole or _along_metric(*joined(metrics, run, metric, view.x), view)
    return Curve()


def _along_axis(metrics: Metrics, summary: Row, view: View) -> Curve:
    chunks = metrics.outlines(summary)
    if not chunks:
        return Curve()
    axis, read = AXES.index(view.x), OUTLINED.unpack_from
    origin = read(chunks[0]["outline"])[axis] if view.x == "time" else 0
    low, high = view.low + origin, view.high + origin
    spans = [
        (chunk, first, last)
        for chunk in chunks
        if (first := read(chunk["outline"])[axis]) <= high
        and (last := read(chunk["outline"], -OUTLINED.size)[axis]) >= low
    ]
    if not spans:
        return Curve()
    inside = sum(chunk["count"] for chunk, first, last in spans if low <= first and last <= high)
    bucket = (min(high, spans[-1][2]) - max(low, spans[0][1])) / (view.points // 2)
    points, outlines, total = Points(), [], 0
    for chunk, first, last in spans:
        fine_enough = (last - first) * min(1, BLOCK / chunk["count"]) <= bucket
        if inside > view.points and fine_enough and low <= first and last <= high:
            outlines.append(chunk["outline"])
            total += chunk["count"]
            continue
        part = metrics.chunk(summary, chunk["first_step"])
        places = part.times if axis else part.steps
        part = part[bisect_left(places, low) : bisect_right(places, high)]
        points.extend(unpack_outlines(outlines))
        points.extend(part)
        outlines, total = [], total + len(part)
    points.extend(unpack_outlines(outlines))
    xs: Numbers = points.times if axis else points.steps
    kept = _keep(xs, points.values, view.points)
    return Curve([xs[i] - origin for i in kept], [points.values[i] for i in kept], total)


def _by_lookup(metrics: Metrics, run: Row, summary: Row, view: View) -> Curve | None:
    """Where both have every step and the other is finite, reduce first and look up what is left."""
    curve = _along_axis(metrics, summary, View("step", view.points))
    xs = metrics.whole(run, view.x) if curve.total else Points()
    if not (xs and xs.steps[-1] + 1 == len(xs) == summary["count"] > curve.xs[-1]):
        return None
    found = [xs.values[int(step)] for step in curve.xs]
    return curve._replace(xs=found) if math.isfinite(sum(found)) else None


def _along_metric(xs: Numbers, ys: Numbers, view: View) -> Curve:
    """A metric may turn back, so these buckets hold equal numbers of points."""
    low, high = view.low, view.high
    inside = [index for index, x in enumerate(xs) if low <= x <= high and math.isfinite(x)]
    values = array("d", map(ys.__getitem__, inside))
    kept = [inside[i] for i in _keep(range(len(inside)), values, view.points)]
    return Curve([xs[i] for i in kept], [ys[i] for i in kept], len(inside))


def _keep(xs: Numbers, ys: "array[float]", most: int) -> Sequence[int]:
    """Both ends, and the extremes of buckets of equal width in an ascending x."""
    if len(ys) <= most:
        return range(len(ys))
    values = ys.tolist()
    buckets = (most - 2) // (2 if math.isfinite(sum(values)) else 3)
    width, cuts = (xs[-1] - xs[0]) / buckets, [0]
    for number in range(1, buckets):
        cuts.append(bisect_left(xs, xs[0] + number * width, cuts[-1]))
    return extremes(values, pairwise([*cuts, len(values)]))
