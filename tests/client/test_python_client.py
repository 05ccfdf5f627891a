"""`Client` and `RunHandle`."""

import hashlib
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fluksio.sdk.client import ApiError, Client, RunHandle
from harness import PATIENCE, flow, node, stream

TRAIN = """
    import time, fluksio

    def process(lr, nap):
        for step in range(4):
            yield {"loss": lr * step}
        time.sleep(nap)
        return {"score": 1 / lr, "weights": fluksio.save_artifact(b"w", "w.bin")}
"""


@pytest.fixture
def client(engine):
    return engine.client


@pytest.fixture
def train(engine, name):
    nodes = [node("fit", TRAIN, ["lr", "nap"], [stream("loss"), "score", "weights:artifact"])]
    nodes[0]["cache"] = False
    return engine.publish(name, nodes, {"lr": 0.5, "nap": 0}, outputs=["score"])


@pytest.fixture
def echo(engine, name):
    nodes = [
        node("echo", "def process(given): return {'back': given}", ["given:json"], ["back:json"])
    ]
    engine.publish(name, nodes, {"given:json": 0}, outputs=["back"])
    return lambda value: engine.run(name, given=value).result["back"]


def test_a_handle_follows_a_run_to_its_result(client, train):
    run = client.submit(train, {"lr": 0.25}, seed=7)

    assert (run.status, run.done, run["seed"]) == ("queued", False, 7)
    assert run.wait() is run
    assert (run.status, run.done, run.result, run.failures) == ("ok", True, {"score": 4}, [])
    assert run.row == client.run(run.id) == client.run(run.id[:8])
    assert [point["value"] for point in run.metrics("loss")] == [0, 0.25, 0.5, 0.75]
    assert [artifact["name"] for artifact in run.artifacts] == [f"{train}.weights"]
    assert run.download(f"{train}.weights") == run.download("weights") == b"w"
    assert client.download(run.artifacts[0]["digest"]) == b"w"


def test_failures_are_the_records_of_the_failed_nodes(engine, train):
    run = engine.run(train, lr=0)

    (failure,) = run.failures
    assert (run.status, failure["node"]) == ("error", f"{train}.fit")
    assert "ZeroDivisionError" in failure["error"]


def test_a_wait_times_out_and_the_run_can_be_cancelled_and_retried(client, train):
    run = client.submit(train, {"nap": 600}, seed=2)

    with pytest.raises(TimeoutError, match=run.id):
        run.wait(0.1)
    assert client.cancel(run.id)["id"] == run.id
    assert run.wait(PATIENCE).status == "cancelled"

    again = RunHandle(client, client.retry(run.id))
    assert (again["parent_id"], again["seed"], again["params"]) == (run.id, 2, run["params"])
    assert again.cancel().wait(PATIENCE).status == "cancelled"


def test_a_sweep_is_listed_and_compared(client, train):
    runs = client.sweep(train, [{"params": {"lr": 1}, "seed": 1}, {"params": {"lr": 2}}], True)
    ids = [run.wait(PATIENCE).id for run in runs]

    assert [run.result["score"] for run in runs] == [1, 0.5]
    assert [row["id"] for row in client.runs(group=runs[0]["group_id"])] == ids[::-1]
    assert [row["id"] for row in client.runs(train, 1, status="ok", offset=1)] == ids[:1]
    assert client.metric_names(ids) == client.metric_names(flow=train) == [f"{train}.loss"]
    assert [point["step"] for point in client.metrics(ids[0], "loss", stride=2)] == [0, 2]
    lines = client.compare(ids, f"{train}.loss")["lines"]
    assert [line["points"][-1] for line in lines] == [[3, 3], [3, 6]]


def test_nan_comes_back_as_a_float_and_its_name_as_a_string(echo):
    nan, name, infinity = echo([math.nan, "NaN", -math.inf])

    assert (math.isnan(nan), name, infinity) == (True, "NaN", -math.inf)


def test_nan_in_a_series_is_a_float(engine, client, train):
    run = engine.run(train, lr=math.inf)

    first, second, *_ = (point["value"] for point in run.metrics())
    assert (math.isnan(first), second) == (True, math.inf)
    assert math.isnan(client.compare([run.id], "loss")["lines"][0]["points"][0][1])


def test_numpy_parameters_count_as_their_python_values(client, train, echo):
    given = [np.float32(0.5), np.int64(3), np.bool_(True), np.str_("a"), np.eye(2, dtype=int)]

    assert repr(echo(given)) == "[0.5, 3, True, 'a', [[1, 0], [0, 1]]]"
    assert client.submit(train, seed=np.int64(4))["seed"] == 4


def test_one_client_serves_many_threads(client, train):
    def score(lr):
        return client.submit(train, {"lr": lr}).wait(PATIENCE).result["score"]

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(score, range(1, 33))) == [1 / lr for lr in range(1, 33)]


def test_a_flow_is_saved_edited_and_published(client, name):
    saved = client.put_flow(flow(name, [node("one", "", provides=["y"])]))
    client.put_source(name, "one", code := "def process(): return {'y': 1}")

    assert client.get_source(name, "one") == code
    assert client.get_flow(name)["has_draft"] is True
    assert client.publish(name, saved["definition"]["version"])["has_draft"] is False
    assert name in [entry["name"] for entry in client.flows()]
    assert client.submit(name).wait(PATIENCE).result == {"y": 1}


@pytest.mark.parametrize("kind", [bytes, bytearray])
def test_uploaded_bytes_come_back(client, kind, tmp_path):
    reference = client.upload(kind(b"data"), "data.bin")
    client.download_to(reference["digest"], tmp_path / "copy")

    assert reference["digest"] == "sha256:" + hashlib.sha256(b"data").hexdigest()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"data"]


def test_a_refusal_carries_its_status_and_detail(engine, client, train):
    refusals = [
        (lambda: client.submit(train, {"rl": 1}), 422, "no input 'rl'"),
        (lambda: client.submit(train, {"lr": object()}), 422, "cannot be sent"),
        (lambda: client.submit("missing"), 404, "no flow 'missing'"),
        (lambda: client.publish(train, 99), 409, "not 99"),
        (lambda: client.run(""), 404, "empty"),
        (lambda: engine.run(train).download("model"), 404, "no artifact 'model'"),
        (lambda: Client(engine.url, "wrong").runs(), 401, "token"),
    ]
    for call, status, detail in refusals:
        with pytest.raises(ApiError) as raised:
            call()
        assert (raised.value.status, detail in raised.value.detail) == (status, True)


def test_a_client_outlives_a_restart_of_its_engine(serve):
    first = serve()
    assert first.client.runs() == []
    first.stop()

    with pytest.raises(ApiError, match="cannot be reached"):
        first.client.runs()
    serve("--port", first.url.rpartition(":")[2])

    assert first.client.runs() == []
