"""Runs at the same time share the cores, and a run by itself has them all."""

import pytest

from fluksio_threads import CORES
from harness import PATIENCE, node, nodes_of

pytestmark = [pytest.mark.embedded, pytest.mark.skipif(CORES < 2, reason="There is one core.")]
COUNT = """
import subprocess, numpy, threadpoolctl
def process(**inputs):
    pools = threadpoolctl.threadpool_info()
    (blas,) = (pool["num_threads"] for pool in pools if "numpy" in pool["filepath"])
    return {"seen": [blas, subprocess.getoutput("echo $OMP_NUM_THREADS")]}
"""
SHARE = max(1, CORES // 4)


def swept(engine, flow):
    runs = engine.client.sweep(flow, [{}] * 3, no_cache=True)
    return [run.wait(PATIENCE).result["seen"] for run in runs]


def test_a_sweep_s_runs_take_a_share_cold_and_warm_and_a_lone_run_takes_all(engine):
    flow = engine.single(COUNT, ["seen:list"])

    assert swept(engine, flow) == swept(engine, flow) == [[SHARE, str(SHARE)]] * 3
    repeated = engine.client.reproduce(engine.client.runs(flow)[0]["id"]).wait(PATIENCE)
    assert repeated.result["seen"] == [SHARE, str(SHARE)]
    blas, variable = engine.result(flow)["seen"]
    assert blas > SHARE and variable == ""


def test_a_project_s_own_choice_stands(engine):
    choosing = "import os\nos.environ.setdefault('OPENBLAS_NUM_THREADS', '2')\n"
    flow = engine.single(choosing + COUNT, ["seen:list"])

    assert {blas for _ in range(2) for blas, _ in swept(engine, flow)} == {2}


def test_a_node_gets_the_cpus_that_it_asks_for_and_the_next_one_all(engine):
    first = node("first", COUNT, [], ["seen:list"], resources={"cpus": 1})
    second = node("second", COUNT.replace('"seen"', '"then"'), ["seen:list"], ["then:list"])

    run = engine.execute(engine.publish("asking", [first, second]))

    assert run.result["seen"] == [1, "1"] and run.result["then"][0] > 1
    assert [record.get("threads") for record in nodes_of(run).values()] == [1, None]
