"""Health, metrics, status, backup and restore."""

import json
import math
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import MetaData, select

from fluksio_core.store.database import Database
from harness import (
    GATED,
    PATIENCE,
    cli,
    environment,
    eventually,
    node,
    printed,
    stream,
    write_files,
)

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


EVERYTHING = """
    import time, fluksio
    def process(lr, slow):
        fluksio.load_checkpoint()
        yield {"loss": lr, "picture": fluksio.save_artifact(b"picture")}
        fluksio.save_checkpoint(bytes(1 << 16))
        time.sleep(slow)
        assert not slow
"""
PROJECT = """
    from fluksio import Flow, Port, node

    @node(requires="lr", provides="loss", cache=False)
    def fit(lr):
        return lr

    flow = Flow("own", nodes=[fit], inputs=[Port("lr", initial=0.5)])
"""


def rows_in(url, home):
    """Every table's rows. Secrets are sealed anew, and a copy has the index read its runs again."""
    with closing(Database(url, home / "fluksio.sqlite")) as database:
        found = MetaData()
        found.reflect(database.engine)
        with database.engine.connect() as connection:
            return {
                name: sorted(map(repr, connection.execute(select(*sorted(table.c, key=str)))))
                for name, table in found.tables.items()
                if name not in ("secrets", "query_due", "processes")
            }


def test_every_plugins_rows_move_to_postgresql_and_back(serve, new_postgresql, tmp_path):
    engine, url = serve(), new_postgresql()
    client, ports = engine.client, [stream("loss"), stream("picture:image")]
    name = engine.single(EVERYTHING, ports, {"lr": 0.5, "slow": 0})
    failed = engine.start(name, slow=PATIENCE)
    eventually(lambda: client.usage(failed.id))
    failed.cancel()
    failed.wait(PATIENCE)
    write_files(tmp_path / "project", {"flows.py": PROJECT})
    engine.sync(tmp_path / "project")
    client.wait_search(client.search("own", {"lr": [1, 2]}, minimize="loss", trials=1)["id"])
    client.reproduce(engine.run("own").id).wait(PATIENCE)
    engine.publish(
        name,
        [node("work", EVERYTHING, ["lr", "slow"], ports, device="absent")],
        {"lr": 0.5, "slow": 0},
    )
    client.resume(failed.id)
    client.annotate(failed.id, tags=["kept"])
    assert client.count("param.lr = 0.5")
    client.lineage(client.checkpoints(failed.id)[0]["reference"]["digest"])
    client.put_dashboard({"name": "board", "widgets": []})
    engine.http("POST", "/workers/tokens", {"name": "box"})
    echo = node("echo", "def process(x): return {'y': x}", ["x"], ["y"])
    engine.publish("house", [echo], {"x": None}, mode="live")
    eventually(lambda: engine.http("POST", "/messages/house.x", {"value": 1.5}).status < 300)
    eventually(lambda: client.history("house.y"))
    engine.run(engine.single("def process(): pass"))
    engine.stop()
    before = rows_in("", engine.home)

    moves = [
        ("restore", engine.home, "--data-dir", "there", "--database", url),
        ("backup", "back", "--data-dir", "there", "--database", url),
    ]
    assert [cli(*words, cwd=tmp_path).stderr for words in moves] == ["", ""]

    assert rows_in("", tmp_path / "back") == before
    assert {name for name, rows in before.items() if not rows} == set()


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


def test_a_run_is_reproduced_by_other_processes_than_those_that_ran_it(site, tmp_path):
    source = """
        from fluksio import Flow, Port, node, save_artifact
        import helper

        @node(provides=[Port("loss", stream=True), Port("model", "artifact")])
        def fit():
            yield {"loss": helper.VALUE}
            return {"model": save_artifact(open("data.txt", "rb").read())}

        flow = Flow("fit", nodes=[fit])
    """
    project, web, first = tmp_path / "project", site.web(), site.executor()
    write_files(project, {"flows.py": source, "helper.py": "VALUE = 1", "data.txt": "10"})
    web.sync(project)
    write_files(project, {"helper.py": "VALUE = 2"})
    run = web.run("fit")
    first.stop()
    write_files(project, {"helper.py": "VALUE = 3", "data.txt": "11"})
    site.executor()

    report = json.loads(web.cli("reproduce", run.id, "--json").stdout)

    assert [part for part, same in report["same"].items() if not same] == ["data", "result"]
    assert (report["curves"][0]["same"], report["curves"][0]["b"]["last"]) == (True, 2)
    assert web.client.checkout(run.id, tmp_path / "then")
    assert (tmp_path / "then/helper.py").read_text() == "VALUE = 2"
