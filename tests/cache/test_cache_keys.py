"""What is in a fingerprint, and what a hit restores."""

import math

import pytest

from fluksio_cache.fingerprint import call_key, value_text
from harness import node, nodes_of, stream

# The draw stands for an execution: a hit repeats it, and executing again does not.
DRAW = "import os\ndef process(**given):\n    return {'draw': os.urandom(8).hex()}"
TRAIN = """
import os, fluksio
def process(lr):
    print("training")
    for step in range(3):
        yield {"loss": lr / (step + 1), "stats": {"a": {"b": step}}}
    fluksio.save_artifact(b"aside" + str(lr).encode(), "aside.txt")
    return {"weights": fluksio.save_artifact(os.urandom(20), "w.bin"), "score": float("nan")}
"""
TRAIN_PORTS = [stream("loss"), stream("stats:record"), "weights:artifact", "score"]


def drawing(engine, name, inputs=None, **details):
    requires = list(inputs or {})
    return engine.publish(name, [node("n", DRAW, requires, ["draw:str"], **details)], inputs)


def training(engine, name, lr):
    return engine.publish(name, [node("fit", TRAIN, ["lr"], TRAIN_PORTS)], {"lr": lr})


def only(run):
    (record,) = run["nodes"]
    return record


def test_a_hit_restores_outputs_artifacts_and_curves(engine, name):
    first, second = engine.run(training(engine, name, 6.0)), engine.run(name)

    record = only(second)
    assert (record["status"], record["duration_ms"]) == ("cached", 0)
    assert (record["cached_from"], record["cache_key"]) == (first.id, only(first)["cache_key"])
    assert math.isnan(second.result["score"])
    assert second.artifacts == first.artifacts and len(second.artifacts) == 2
    assert second.download("weights") == first.download("weights")
    assert second.metrics() == first.metrics()
    assert [point["value"] for point in second.metrics("loss")] == [6.0, 3.0, 2.0]


def test_another_flow_reads_the_curve_under_its_own_names(engine, name):
    first = engine.run(training(engine, name, 12.0))
    engine.client.delete_flow(name)
    other = engine.run(training(engine, f"{name}_b", 12.0))

    assert only(other)["cached_from"] == first.id
    assert engine.client.metric_names([other.id]) == [f"{name}_b.loss", f"{name}_b.stats.a.b"]
    (line,) = engine.client.compare([other.id], f"{name}_b.loss")["lines"]
    assert line["points"] == [[0, 12.0], [1, 6.0], [2, 4.0]]
    assert other.artifacts[0]["name"] == f"{name}_b.weights"


def test_deleting_the_recording_run_leaves_a_result_and_says_why_the_curve_is_gone(engine, name):
    first, second = engine.run(training(engine, name, 18.0)), engine.run(name)
    engine.client.delete(first.id)

    assert second.refresh().result["weights"] == first.result["weights"]
    assert second.metrics() == []
    assert f"run {first.id}, which recorded it, was deleted" in only(second)["curve_note"]
    assert first.id in engine.client.compare([second.id], "loss")["lines"][0]["note"]
    assert "was deleted" in engine.cli("show", second.id).stdout
    third = engine.run(name)
    assert only(third)["status"] == "ok" and len(third.metrics("loss")) == 3


@pytest.mark.embedded
def test_a_missing_artifact_is_a_miss(engine, name):
    first = engine.run(training(engine, name, 24.0))
    (blob,) = engine.home.glob(f"artifacts/*/{first.result['weights']['digest'][7:]}")
    blob.unlink()

    again = engine.run(name)

    assert only(again)["cache_miss"] == f"the artifact {name}.weights is no longer in the store"
    assert len(again.download("weights")) == 20


def test_the_cache_can_be_turned_off_for_a_node_or_a_run(engine, name):
    drawing(engine, name, {"x:str": name}, cache=False)
    assert engine.run(name).result != engine.run(name).result

    drawing(engine, name, {"x:str": name})
    old, new = engine.run(name), engine.run(name, no_cache=True)
    assert old.result != new.result
    assert engine.run(name).result == new.result


@pytest.mark.parametrize(("length", "status"), [(255_000, "cached"), (256_000, "ok")])
def test_long_outputs_are_not_kept(engine, name, length, status):
    source = f"def process():\n    return {{'text': 'x' * {length}}}"
    engine.run(engine.publish(name, [node("n", source, provides=["text:str"])]))

    second = engine.run(name)

    assert only(second)["status"] == status and len(second.result["text"]) == length
    assert ("256000 characters" in only(second).get("cache_miss", "")) == (status == "ok")


def test_key_order_and_file_names_do_not_count(engine, name):
    one, other = (engine.client.upload(name.encode(), file) for file in ("a.bin", "b.csv"))
    drawing(engine, name, {"cfg:record": {}, "data:artifact": one})

    first = engine.run(name, cfg={"a": 1, "b": {"c": 2, "d": [one]}}, data=one)
    second = engine.run(name, cfg={"b": {"d": [other], "c": 2}, "a": 1}, data=other)

    assert second.result == first.result


def test_values_that_only_look_alike_have_keys_of_their_own(engine, name):
    drawing(engine, name, {"x:json": 0, "tag:str": name})
    values = [1, 1.0, True, "1", [1], math.nan, "NaN", 0.0, -0.0, "x" * 2000, "x" * 2001]

    draws = {engine.run(name, x=value).result["draw"] for value in values}

    assert len(draws) == len(values)


def test_a_secret_counts_by_its_name(engine, name):
    source = "def process(key):\n    print(key)\n    return {'n': len(key)}"
    settings = {"key": {"$secret": name}}
    engine.client.put_secret(name, "first-value")
    first = engine.run(engine.publish(name, [node("n", source, [], ["n:int"], params=settings)]))
    engine.client.put_secret(name, "second-value")

    assert only(engine.run(name))["cache_key"] == only(first)["cache_key"]
    assert only(first)["logs"] == "***\n"
    stored = b"".join(path.read_bytes() for path in engine.home.glob("fluksio.sqlite*"))
    assert b"first-value" not in stored


RANDOM = """
import random, numpy
def process({}):
    return {{"{}": [random.random(), numpy.random.rand(), {!r}]}}
"""


def test_a_seed_is_in_the_key_of_every_node(engine, name):
    engine.publish(name, [node("n", RANDOM.format("", "r", name), provides=["r:list"])])

    one, two = engine.run(name, seed=1), engine.run(name, seed=2)

    assert one.result != two.result and only(two)["cache_miss"] == "seed: 1 -> 2"
    assert engine.run(name, seed=1, no_cache=True).result == one.result
    assert only(engine.run(name, seed=2))["status"] == "cached"


def test_a_seed_input_concerns_only_the_nodes_that_require_it(engine, name):
    shared = node("shared", RANDOM.format("", "a", name), provides=["a:list"])
    seeded = node("seeded", RANDOM.format("seed", "b", name), ["seed:int"], ["b:list"])
    engine.run(engine.publish(name, [shared, seeded], {"seed:int": 0}), seed=1)

    records = nodes_of(engine.run(name, seed=2))

    assert records["shared"]["status"] == "cached"
    assert records["seeded"]["cache_miss"] == "input seed: 1 -> 2"


def test_a_miss_is_explained_against_the_closest_execution(engine, name):
    drawing(engine, name, {"lr": 0.1, "cfg:record": {"a": {"b": 1}}}, params={"k": name})
    assert only(engine.run(name))["cache_miss"] == "no earlier execution"
    engine.run(name, lr=0.2, cfg={"a": {"b": 2}, "c": 0})

    run = engine.run(name, lr=0.3)
    assert only(run)["cache_miss"] == "input lr: 0.1 -> 0.3"
    assert "input lr: 0.1 -> 0.3" in engine.cli("show", run.id).stdout
    assert only(engine.run(name, lr=0.2, cfg={"a": {"b": 3}}))["cache_miss"] == (
        "input cfg.a.b: 2 -> 3; input cfg.c: 0 -> unset"
    )
    for run in engine.client.sweep(name, [{"params": {"lr": lr}} for lr in range(1, 40)]):
        run.wait()
    drawing(engine, name, {"lr": 0.1, "cfg:record": {"a": {"b": 1}}}, params={"k": 5})
    assert only(engine.run(name, lr=39))["cache_miss"] == f'setting k: "{name}" -> 5'


def test_keys_are_a_fixed_format():
    """Another key for the same call would throw away every user's cache."""
    reference = {"digest": "sha256:" + "0" * 64, "size": 1, "media_type": "a/b", "name": "x"}
    assert value_text({"b": [reference], "a": math.nan}) == (
        f'{{"a":NaN,"b":[{{"digest":"sha256:{"0" * 64}","size":1}}]}}'
    )
    assert (
        call_key("stage", {"input x": "1", "seed": None})
        == "4b1db9623d04b32a56766d761a6bb7845ee8f4dd5bf6f695bc47d30df71dbdae"
    )
