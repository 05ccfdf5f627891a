"""Submitting, listing, retrying and deleting runs."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from harness import GATED, PATIENCE, printed, stream

ROW = """id flow status status_reason cause params params_digest origin_commit code_digest seed
    group_id draft labels created_at started_at finished_at duration_ms actor"""


@pytest.fixture
def divide(engine):
    source = "def process(x, note): yield {'y': 1 / x}"
    return engine.single(source, [stream("y")], {"x": 2, "note:str": ""})


def swept(engine, flow, *xs):
    runs = engine.client.sweep(flow, [{"params": {"x": x}} for x in xs], no_cache=True)
    return [run.wait(PATIENCE) for run in runs]


def test_a_submit_answers_with_the_queued_row(engine, divide):
    reply = engine.http("POST", f"/runs/flows/{divide}", {"params": {"x": 4}, "seed": 7})
    row = reply.json
    assert (reply.status, row["status"], row["seed"], row["actor"]) == (202, "queued", 7, "admin")
    assert row.keys() >= set(ROW.split())
    assert row["params"] == {"x": 4, "note": ""}
    run = engine.client.run(row["id"], wait=PATIENCE)
    times = [datetime.fromisoformat(run[f"{at}_at"]) for at in ("created", "started", "finished")]
    assert times == sorted(times)
    assert times[0].tzinfo == UTC
    assert (run["result"], run["nodes"][0]["worker"]) == ({"y": 0.25}, "local")


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("", {"parms": {"x": 1}}, "parms: Unknown field; use one of: "),
        ("", {"params": {"z": 1}}, "has no input 'z'. Its inputs are: x, note."),
        ("", {"params": {"x": "1"}}, "takes a float, not the str '1'"),
        ("", {"params": {"x": True}}, "takes a float, not the bool True"),
        ("", {"seed": 1.5}, "seed: Not a valid integer"),
        ("", {"seed": 2**63}, "seed: Must be"),
        ("", b'{"seed": 1, "seed": 2}', "gives 'seed' twice"),
        ("/sweep", {"runs": [{}, {"params": {"x": "bad"}}, {}]}, "runs[1]: Input 'x'"),
        ("/sweep", {"runs": [{}, {"parms": {}}]}, "runs[1].parms: Unknown field"),
        ("/sweep", {"runs": []}, "A sweep has from 1"),
    ],
)
def test_bad_input_is_named_and_creates_no_run(engine, divide, path, body, message):
    reply = engine.http("POST", f"/runs/flows/{divide}{path}", body)
    assert reply.status == 422
    assert message in reply.json["detail"]
    assert engine.client.runs(divide) == []


def test_runs_are_listed_newest_first_and_filtered(engine, divide):
    a, b = swept(engine, divide, 1, 0)
    c = engine.execute(divide)

    def listed(**filters):
        return [row["id"] for row in engine.client.runs(divide, **filters)]

    assert listed() == listed(limit=500) == [c.id, b.id, a.id]
    assert listed(status="error") == listed(limit=1, offset=1) == [b.id]
    assert listed(group=a["group_id"]) == listed(group=a["group_id"][:10]) == [b.id, a.id]
    just_before_c = b["finished_at"]
    assert (listed(since=just_before_c), listed(before=just_before_c)) == ([c.id], [b.id, a.id])
    (overview,) = [row for row in engine.client.overview() if row["flow"] == divide]
    counts = {"runs": 3, "running": 0, "queued": 0}
    assert overview == {"flow": divide, **counts, "last_created_at": c["created_at"]}


def test_a_runs_own_time_is_since_and_not_before_it(engine, divide):
    for row in [run.row for run in swept(engine, divide, *range(1, 21))]:
        since = engine.client.runs(divide, since=row["created_at"])
        before = engine.client.runs(divide, before=row["created_at"])
        assert row["id"] in {run["id"] for run in since} - {run["id"] for run in before}


def test_a_unique_prefix_names_a_run_and_an_ambiguous_one_is_refused(engine, divide):
    ids = [run.id for run in swept(engine, divide, *range(1, 18))]
    assert engine.client.run(ids[0][:10])["id"] == ids[0]
    letters = [id[0] for id in ids]
    reply = engine.http("GET", f"/runs/{max(letters, key=letters.count)}")
    assert (reply.status, "More than one run" in reply.json["detail"]) == (422, True)
    assert engine.http("GET", "/runs/zzz").status == 404


def test_an_idempotency_key_makes_one_run(engine, divide):
    def submit(x):
        body = {"params": {"x": x}, "idempotency_key": "once"}
        return engine.http("POST", f"/runs/flows/{divide}", body)

    with ThreadPoolExecutor(8) as threads:
        ids = {reply.json["id"] for reply in threads.map(submit, [1] * 8)}
    assert submit(5).status == 409
    assert [row["id"] for row in engine.client.runs(divide)] == list(ids)


def test_an_idempotency_key_makes_one_sweep(engine, divide):
    def sweep(*seeds):
        body = {"runs": [{"seed": seed} for seed in seeds], "idempotency_key": "grid"}
        return engine.http("POST", f"/runs/flows/{divide}/sweep", body)

    assert [row["id"] for row in sweep(1, 2).json] == [row["id"] for row in sweep(1, 2).json]
    assert [sweep(*seeds).status for seeds in ((1, 3), (1, 2, 3))] == [409, 409]
    assert len(engine.client.runs(divide)) == 2


def test_a_retry_is_a_new_run_with_the_same_parameters(engine, divide):
    failed = engine.execute(divide, seed=3, x=0)
    reply = engine.http("POST", f"/runs/{failed.id}/retry")
    again = reply.json
    assert (reply.status, again["parent_id"], again["seed"]) == (202, failed.id, 3)
    assert (again["params"], again["id"] != failed.id) == (failed["params"], True)


def test_retrying_a_sweep_resubmits_only_what_has_no_good_attempt(engine, divide):
    _, failed, _ = swept(engine, divide, 1, 0, 2)
    engine.client.put_source(divide, "work", "def process(x, note): yield {'y': x}")
    engine.client.publish(divide)
    (again,) = engine.client.retry_group(failed["group_id"])
    assert (again["parent_id"], again["group_id"]) == (failed.id, failed["group_id"])
    assert engine.client.retry_group(failed["group_id"]) == []
    assert engine.client.run(again["id"], wait=PATIENCE)["status"] == "ok"
    assert engine.client.retry_group(failed["group_id"]) == []


def test_a_running_run_is_neither_retried_nor_deleted(engine):
    flow = engine.single(GATED, inputs={"gate:str": "never"})
    runs = engine.client.sweep(flow, [{}] * 6, no_cache=True)
    printed(runs[0], "waiting")
    assert engine.http("POST", f"/runs/{runs[0].id}/retry").status == 422
    assert engine.http("DELETE", f"/runs/{runs[0].id}").status == 409
    assert engine.http("DELETE", f"/runs?flow={flow}").status == 409
    assert engine.client.cancel_group(runs[0]["group_id"]) == 6
    assert {run.wait(PATIENCE).status for run in runs} == {"cancelled"}


def test_cancelling_a_finished_run_changes_nothing(engine, divide):
    run = engine.execute(divide)
    before = run.row
    assert run.cancel().row == before


def test_deleting_takes_the_run_and_its_series(engine, divide):
    first, *_ = swept(engine, divide, 1, 2, 3)
    assert engine.http("DELETE", f"/runs/{first.id}").status == 204
    assert engine.http("GET", f"/runs/{first.id}/metrics").status == 404
    assert engine.http("DELETE", "/runs").status == 422
    assert engine.client.delete_runs(divide) == 2
    assert engine.client.runs(divide) == engine.client.metric_names(flow=divide) == []
