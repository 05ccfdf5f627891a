"""Health, metrics, status, backup and restore."""

import json
import math

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import GATED, cli, environment, node, printed, stream

TRAIN = """
    import fluksio
    def process(lr, key):
        print("training")
        yield {"loss": lr}
        yield {"loss": float("nan")}
        return {"model": fluksio.save_artifact(f"{lr} {len(key)}".encode())}
"""


def scraped(web):
    families = text_string_to_metric_families(web.http("GET", "/metrics").body.decode())
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_health_metrics_and_status_tell_whether_runs_can_execute(site, tmp_path):
    web = site.web()
    run = web.start(web.single(GATED, inputs={"gate:str": str(tmp_path / "gate")}))

    reply, status = web.http("GET", "/health"), web.cli("status")
    assert (reply.status, reply.json["database"], reply.json["broker"]) == (503, True, True)
    assert status.returncode == 1 and "No executor is running" in status.stdout
    metrics = scraped(web)
    assert (metrics["fluksio_runs", "queued"], metrics["fluksio_executors",]) == (1, 0)
    assert metrics["fluksio_oldest_queued_seconds",] > 0

    executor = site.executor("--max-runs", "3")
    printed(run, "waiting")

    assert [e["pid"] for e in web.http("GET", "/health").json["executors"]] == [
        executor.process.pid
    ]
    assert "3 at most" in web.cli("status").stdout
    metrics = scraped(web)
    assert (metrics["fluksio_runs", "running"], metrics["fluksio_slots",]) == (1, 3)
    executor.stop()
    assert web.http("GET", "/health").status == 503


def test_the_embedded_engine_reports_itself(engine):
    report = engine.http("GET", "/health").json

    assert report["ok"] and [e["pid"] for e in report["executors"]] == [engine.process.pid]


def fill(engine):
    engine.client.put_secret("key", "seven-7")
    ports = [stream("loss"), "model:artifact"]
    fit = node("fit", TRAIN, ["lr"], ports, params={"key": {"$secret": "key"}})
    engine.publish("train", [fit], {"lr": 0.5})
    return [engine.run("train", lr=lr) for lr in (0.1, 0.2, 0.1)]


def history(engine, runs):
    everything = [
        [
            run := engine.client.run(r.id),
            engine.client.metrics(r.id),
            engine.client.download(run["artifacts"][0]["digest"]).decode(),
        ]
        for r in runs
    ]
    return json.dumps([everything, engine.client.get_flow("train")])


def test_a_history_moves_to_the_services_and_back_whole(serve, site, tmp_path):
    embedded = serve()
    runs = fill(embedded)
    assert runs[2]["nodes"][0]["status"] == "cached" and math.isnan(runs[0].metrics()[1]["value"])
    expected, on_services = history(embedded, runs), environment(**site.store)
    (elsewhere := tmp_path / "elsewhere").mkdir()

    assert "3 runs and 2 artifacts" in cli("backup", tmp_path / "first", cwd=tmp_path).stdout
    restored = cli("restore", tmp_path / "first", cwd=elsewhere, env=on_services)

    assert restored.returncode == 0, restored.stderr
    web = site.web()
    site.executor()
    assert history(web, runs) == expected
    assert (
        web.http("GET", "/runs", headers={"Authorization": f"Bearer {embedded.token}"}).status
        == 200
    )
    new = web.run("train", lr=0.3)
    assert new.download("model") == b"0.3 7" and web.client.runs(limit=1)[0]["id"] == new.id

    assert cli("backup", tmp_path / "second", cwd=elsewhere, env=on_services).returncode == 0
    assert cli("restore", tmp_path / "second", "--data-dir", "home", cwd=elsewhere).returncode == 0
    embedded.stop()
    (tmp_path / ".fluksio").rename(tmp_path / "old")
    (elsewhere / "home").rename(tmp_path / ".fluksio")
    back = serve()
    assert (
        history(back, runs) == expected and back.run("train", lr=0.4).download("model") == b"0.4 7"
    )


@pytest.mark.parametrize("fault", ["occupied", "damaged", "no backup"])
def test_a_restore_that_cannot_be_whole_changes_no_row(serve, tmp_path, fault):
    fill(serve())
    assert cli("backup", "copy", cwd=tmp_path).returncode == 0
    assert "exists" in cli("backup", "copy", cwd=tmp_path).stderr
    if fault == "damaged":
        blob = next(tmp_path.glob("copy/artifacts/*/*"))
        blob.unlink()
        blob.write_bytes(b"other")
    source, target = (
        ("." if fault == "no backup" else "copy"),
        ".fluksio" if fault == "occupied" else "new",
    )

    refused = cli("restore", source, "--data-dir", target, cwd=tmp_path)

    message = {"occupied": "already has", "damaged": "is damaged", "no backup": "neither a backup"}
    assert refused.returncode == 1 and message[fault] in refused.stderr
    listed = cli("runs", "--json", cwd=tmp_path, env=environment(FLUKSIO_DATA_DIR=target))
    assert len(json.loads(listed.stdout)) == (3 if fault == "occupied" else 0)
