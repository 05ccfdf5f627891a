"""A node's samples, of a bounded size however long the node runs."""

from typing import NamedTuple

from fluksio_core.encoding import Json

MOST_POINTS = 512


class Sample(NamedTuple):
    """A span of a node's time: the mean of each load in percent, and the peak of each memory."""

    start: float
    end: float
    cpu: float
    memory: int
    gpu: float | None
    gpu_memory: int | None

    def joined(self, later: "Sample") -> "Sample":
        share = (later.end - later.start) / (later.end - self.start)
        cpu = self.cpu + (later.cpu - self.cpu) * share
        gpu = later.gpu if self.gpu is None else self.gpu
        if gpu is not None and later.gpu is not None:
            gpu += (later.gpu - gpu) * share
        held = max((s.gpu_memory for s in (self, later) if s.gpu_memory is not None), default=None)
        return Sample(self.start, later.end, cpu, max(self.memory, later.memory), gpu, held)


class Samples:
    """When it is full, neighbours are joined, and each point from then on takes twice as many."""

    def __init__(self) -> None:
        self._points: list[Sample] = []
        self._room = 0
        self.width = 1

    def add(self, sample: Sample) -> None:
        points = self._points
        if self._room:
            points[-1] = points[-1].joined(sample)
            self._room -= 1
            return
        if len(points) == MOST_POINTS:
            points[:] = map(Sample.joined, points[::2], points[1::2])
            self.width *= 2
        points.append(sample)
        self._room = self.width - 1

    def columns(self) -> Json:
        points = self._points
        return {
            "seconds": [round(point.end, 2) for point in points],
            "cpu": [round(point.cpu, 1) for point in points],
            "memory": [point.memory for point in points],
            "gpu": [point.gpu and round(point.gpu, 1) for point in points],
            "gpu_memory": [point.gpu_memory for point in points],
        }
