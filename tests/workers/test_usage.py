"""What a node uses is sampled from outside. A script stands in for nvidia-smi."""

import os
import random

import pytest

from fluksio_usage.extensions import measuring
from fluksio_usage.samples import MOST_POINTS, Sample, Samples
from harness import PATIENCE, eventually

MIB = 1 << 20
# The node itself sleeps. Its children share 200 MiB with it, and one of them works.
FAMILY = """
import os, time
def process(gate):
    with open(gate + ".pid", "w") as file:
        file.write(str(os.getpid()))
    held = b"x" * (200 << 20)
    for works in (True, False, False):
        if os.fork() == 0:
            own = b"y" * (100 << 20) * works
            while True:
                works or time.sleep(1)
    while not os.path.exists(gate):
        time.sleep(0.02)
"""
STAND_IN = """#!/bin/sh
case $1 in
--query-gpu=index,uuid,utilization.gpu,memory.used)
    printf '0, GPU-aa, 10, 1000\\n1, GPU-bb, 80, 3000\\n2, GPU-cc, [N/A], 5\\n' ;;
--query-compute-apps=pid,gpu_uuid,used_memory)
    echo "1, GPU-aa, 1000"; echo "$(cat %s), GPU-bb, 2000" ;;
esac
"""


@pytest.fixture
def with_cards(tmp_path):
    (program := tmp_path / "nvidia-smi").write_text(STAND_IN % (tmp_path / "gate.pid"))
    program.chmod(0o755)
    return f"{tmp_path}:{os.environ['PATH']}"


@pytest.mark.parametrize("device", [None, "gpu"])
def test_a_node_and_its_descendants_are_sampled_live(engine, agent, tmp_path, with_cards, device):
    def sampled():
        nodes = engine.client.usage(run.id)
        return nodes and max(nodes[0]["memory"]) > 280 * MIB and max(nodes[0]["cpu"]) > 5 and nodes

    if device:
        agent(env={"PATH": with_cards}).attached()
    name = engine.single(FAMILY, [], {"gate:str": str(tmp_path / "gate")}, device=device)
    run = engine.start(name)
    (used,) = eventually(sampled)
    (tmp_path / "gate").touch()
    assert (used["node"], run.wait(PATIENCE).status, run.metrics()) == (f"{name}.work", "ok", [])
    assert max(used["memory"]) < 450 * MIB and max(used["cpu"]) < 130
    if device:
        assert (used["gpu"][-1], used["gpu_memory"][-1]) == (80, 2000 * MIB)
        assert engine.cli("usage", run.id).stdout.split()[-3:] == ["80%", "2.0", "GiB"]


def test_a_node_that_is_over_at_once_has_no_samples(engine):
    assert engine.client.usage(engine.run(engine.single("def process(): pass")).id) == []


def test_the_given_cards_stand_in_for_unknown_processes(monkeypatch, with_cards):
    monkeypatch.setenv("PATH", with_cards)
    assert measuring.gpu_use({7}, ["0", "GPU-b"]) == (45, 4000 * MIB)
    assert measuring.gpu_use({7}, ["2"]) == (None, 5 * MIB)
    assert measuring.gpu_use({7}, []) == (None, None)
    monkeypatch.setenv("PATH", "")
    assert measuring.gpu_use({7}, ["0"]) == (None, None)


def test_ps_agrees_with_proc():
    readers = (measuring.from_proc, measuring.from_ps)
    own = [next(p for p in read() if p.pid == os.getpid()) for read in readers]
    assert own[0].parent == own[1].parent == os.getppid()
    assert own[0].resident == pytest.approx(own[1].resident, rel=0.2)


def test_a_long_node_keeps_its_mean_and_its_peak_in_bounded_room():
    draws, samples = random.Random(1), Samples()
    loads = [draws.uniform(0, 400) for _ in range(50_000)]
    for second, load in enumerate(loads):
        samples.add(Sample(second, second + 1, load, int(load * 1e6), None, None))
    columns = samples.columns()
    ends = columns["seconds"]
    spent = sum(cpu * (b - a) for cpu, a, b in zip(columns["cpu"], [0, *ends], ends, strict=False))
    assert MOST_POINTS / 2 < len(ends) <= MOST_POINTS and ends[-1] == len(loads)
    assert spent == pytest.approx(sum(loads), rel=1e-4)
    assert max(columns["memory"]) == int(max(loads) * 1e6)
