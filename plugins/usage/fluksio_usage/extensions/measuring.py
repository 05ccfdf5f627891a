"""Measures a process and its descendants from outside: in the engine, or in a worker's helper."""

from __future__ import annotations

import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

MIB = 1 << 20
PATIENCE = 5


class Process(NamedTuple):
    pid: int
    parent: int
    cpu_seconds: float
    resident: int


def output_of(*command: str) -> list[str]:
    """The lines that a program prints; none if it is missing, fails or hangs."""
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE)
        return done.stdout.decode(errors="replace").splitlines()
    return []


def from_proc() -> Iterator[Process]:
    tick, page = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:
            fields = file.read(4096).rpartition(b")")[2].split()
            # Its own time and that of the children that it has reaped, so that none is missed.
            spent = sum(map(int, fields[11:15])) / tick
            yield Process(int(name), int(fields[1]), spent, int(fields[21]) * page)


def from_ps() -> Iterator[Process]:
    for line in output_of("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "time=", "-o", "rss="):
        with suppress(ValueError):
            pid, parent, clock, kib = line.split()
            parts = map(float, reversed(clock.replace("-", ":").split(":")))
            spent = sum(part * unit for part, unit in zip(parts, (1, 60, 3600, 86400)))
            yield Process(int(pid), int(parent), spent, int(kib) << 10)


def family_of(pid: int) -> list[Process]:
    family: list[Process] = []
    children: dict[int, list[Process]] = defaultdict(list)
    for process in from_proc() if os.path.exists("/proc/self/stat") else from_ps():
        (family if process.pid == pid else children[process.parent]).append(process)
    for member in family:
        family += children.pop(member.pid, [])
    return family


def share_of(process: Process) -> int:
    """Its memory, with each shared page divided among those that share it."""
    with suppress(OSError), open(f"/proc/{process.pid}/smaps_rollup", "rb") as file:
        return sum(int(line.split()[1]) << 10 for line in file if line.startswith(b"Pss:"))
    return process.resident


def memory_of(family: list[Process]) -> int:
    # Forked loaders share most of their pages, which a plain sum would count many times over.
    largest = max(process.resident for process in family)
    return max(largest, sum(map(share_of, family))) if family[1:] else largest


def nvidia(query: str, width: int) -> list[list[str]]:
    lines = output_of("nvidia-smi", query, "--format=csv,noheader,nounits")
    return [row for line in lines if len(row := line.replace(" ", "").split(",")) == width]


def gpu_use(pids: set[int], given: list[str]) -> tuple[float | None, int | None]:
    """The mean load in percent of the cards in use, and the memory held on them."""
    uses = nvidia("--query-compute-apps=pid,gpu_uuid,used_memory", 3)
    own = [(uuid, used) for pid, uuid, used in uses if pid.isdigit() and int(pid) in pids]
    if not (own or given):
        return None, None
    # In a container the driver knows other process ids, and the given cards stand in.
    wanted = [uuid for uuid, _ in own] or given
    cards = [
        (load, used)
        for index, uuid, load, used in nvidia(
            "--query-gpu=index,uuid,utilization.gpu,memory.used", 4
        )
        if index in wanted or uuid.startswith(tuple(wanted))
    ]
    loads = [int(load) for load, _ in cards if load.isdigit()]
    held = [int(used) * MIB for _, used in own or cards if used.isdigit()]
    return sum(loads) / len(loads) if loads else None, sum(held) if held else None


def measure(pid: int, cards: list[str]) -> list[Any] | None:
    """A clock, CPU seconds so far, memory, GPU load and GPU memory; None once it has ended."""
    family, now = family_of(pid), time.monotonic()
    if not (family and family[0].resident):
        return None
    spent = sum(process.cpu_seconds for process in family)
    return [now, spent, memory_of(family), *gpu_use({process.pid for process in family}, cards)]
