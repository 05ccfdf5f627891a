"""An artifact knows its runs, and `gc` frees only what nothing refers to."""

import hashlib
import json
import os
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import text

from fluksio_artifacts_fsspec.store import FsspecStore
from fluksio_core.engine import Engine
from fluksio_core.errors import Conflict
from fluksio_core.hooks import hookimpl
from fluksio_core.runs.history import History
from fluksio_core.runs.submissions import INSERT, new_id
from fluksio_core.settings import Settings
from fluksio_core.store.database import Database
from fluksio_operations import copying
from fluksio_provenance import collecting
from fluksio_query.tables import SLOTS, cells
from harness import PATIENCE, flow, node, printed, stream

MAKE = "import fluksio\ndef process(text): return {'model': fluksio.save_artifact(text.encode())}"
PASS_ON = "def process(model): return {'same': model}"
STEPS = """
    import fluksio
    def process():
        for step in range(2):
            yield {"picture": fluksio.save_artifact(b"picture %d" % step, "picture.png")}
        fluksio.save_checkpoint(b"state")
        raise RuntimeError
"""
SAVE_AND_WAIT = """
    import os, time, fluksio
    def process(gate):
        saved = fluksio.save_artifact(gate.encode())
        print("saved", saved["digest"][7:])
        while not os.path.exists(gate):
            time.sleep(0.01)
        return {"model": saved}
"""


def database_of(engine):
    return closing(
        Database(engine.store.get("FLUKSIO_DATABASE", ""), engine.home / "fluksio.sqlite")
    )


def upload(engine):
    return engine.client.upload(os.urandom(8))


def is_stored(engine, digest):
    return engine.http("GET", f"/artifacts/{digest}").status == 200


def roles(runs):
    return {run["id"]: [tuple(role.values()) for role in run["roles"]] for run in runs["data"]}


def test_lineage_names_who_made_it_and_each_way_of_using_it(engine, name):
    nodes = [
        node("make", MAKE, ["text:str"], ["model:artifact"]),
        node("hand", PASS_ON, ["model:artifact"], ["same:artifact"]),
    ]
    engine.publish(name, nodes, {"text:str": name})
    made = engine.run(name)
    model = made.result["model"]
    assert engine.client.lineage(model["digest"])["made_by"]["count"] == 1
    cached = engine.run(name)
    engine.run(name, text=f"other than {name}")
    given = engine.run(
        engine.single(PASS_ON, ["same:artifact"], {"model:artifact": None}), model=model
    )
    set_to = engine.run(engine.single("def process(start): pass", params={"start": model}))

    lineage = engine.client.lineage(model)

    handed = ("input", "hand", "model")
    assert roles(lineage["made_by"]) == {made.id: [("made", "make", "model")]}
    assert list(roles(lineage["used_by"]).items()) == [
        (set_to.id, [("setting", "work", "start")]),
        (given.id, [("parameter", "", "model")]),
        (cached.id, [("cached", "make", "model"), handed]),
        (made.id, [handed]),
    ]
    engine.client.delete(given.id)
    page = engine.client.lineage(model["digest"], limit=1, offset=1)["used_by"]
    assert (page["count"], list(roles(page))) == (3, [cached.id])
    assert "setting work.start" in engine.cli("lineage", made.id, "model").stdout


def test_lineage_includes_runs_that_were_stored_without_it(engine):
    data = upload(engine)
    run = engine.run(engine.single("def process(data): pass", inputs={"data:artifact": data}))
    with database_of(engine) as database:
        rows = [History(database).row(run.id)] * 2500
        with database.write() as tx:
            tx.run_many(INSERT, [row | {"id": new_id()} for row in rows])

    with ThreadPoolExecutor(2) as threads:
        answers = list(threads.map(engine.client.lineage, [data["digest"]] * 2))

    assert [(a["used_by"]["count"], a["made_by"]["count"]) for a in answers] == [(2501, 0)] * 2
    for digest in ("nonsense", "sha256:" + "0" * 64):
        assert engine.http("GET", f"/artifacts/{digest}/lineage").status == 404


def test_gc_frees_the_unused_and_keeps_whatever_is_referred_to(serve, name, tmp_path):
    engine = serve()
    uses = ("queued", "draft", "published", "table", "code", "dashboard", "live")
    kept = {use: upload(engine) for use in uses}
    widget = {"id": "note", "type": "markdown", "config": {"content": kept["dashboard"]["digest"]}}
    engine.client.put_dashboard({"name": name, "widgets": [widget]})
    engine.publish(f"live_{name}", [], {"picture:artifact": None}, mode="live")
    engine.client.post(f"live_{name}.picture", kept["live"])
    stepped = engine.run(engine.single(STEPS, [stream("picture:image")]))
    kept["checkpoint"] = engine.client.checkpoints(stepped.id)[0]["reference"]
    kept["image"] = {"digest": "sha256:" + hashlib.sha256(b"picture 0").hexdigest()}
    waiting = engine.single("def process(x): pass", inputs={"x:artifact": None}, device="absent")
    queued = engine.start(waiting, x=kept["queued"])
    engine.client.put_flow(flow(name, [], {"x:artifact": kept["draft"]}))
    engine.single("def process(x): pass", params={"x": kept["published"]})
    source = f"\0WEIGHTS = '{kept['code']['digest']}'".encode()
    assert engine.http("POST", "/code", {"contents": [b64encode(source).decode()]}).status == 200
    with database_of(engine) as database, database.write() as tx:
        tx.run(text('CREATE TABLE "a stranger\'s" ("the notes" VARCHAR(200))'))
        tx.run(text('INSERT INTO "a stranger\'s" VALUES (:note)'), note=json.dumps(kept["table"]))
    maker = engine.single(MAKE, ["model:artifact"], {"text:str": name})
    stays, goes = engine.run(maker), engine.run(maker, text=f"other than {name}")
    unused = [goes.result["model"]["digest"], upload(engine)["digest"]]
    engine.client.lineage(unused[0])
    engine.client.delete(goes.id)
    with database_of(engine) as database, database.write() as tx:  # as if the index lagged behind
        stale = {"place": 1 << 39, "seq": 1 << 39, "run_id": goes.id, "c0": unused[0].encode()}
        tx.upsert(cells, [dict.fromkeys(SLOTS) | stale])

    fresh = engine.client.gc()
    planned = json.loads(engine.cli("gc", "--dry-run", "--older-than", "0", "--json").stdout)
    assert (fresh["freed"]["count"], fresh["recent"]) == (0, planned["freed"])
    assert sorted(blob["digest"] for blob in planned["largest"]) == sorted(unused)
    assert all(is_stored(engine, digest) for digest in unused)
    assert engine.client.gc(older_than=0)["freed"] == planned["freed"]

    assert not any(is_stored(engine, digest) for digest in unused)
    kept["result"] = stays.result["model"]
    assert [use for use, ref in kept.items() if not is_stored(engine, ref["digest"])] == []
    queued.cancel()


def test_artifacts_of_one_file_name_are_all_listed_and_kept(engine, name):
    source = f"""
        import fluksio
        def process():
            for fold in "abcb":
                fluksio.save_artifact(b"{name} " + fold.encode(), "model.pt")
    """
    folds = engine.single(source)
    executed, cached = engine.run(folds), engine.run(folds)
    engine.client.delete(executed.id)

    engine.client.gc(older_than=0)

    for run in (executed, cached):
        kept = {a["name"].partition("/")[2]: run.download(a["name"])[-1:] for a in run.artifacts}
        assert kept == {"model.pt/1": b"a", "model.pt/2": b"c", "model.pt": b"b"}
    assert (cached["nodes"][0]["status"], cached.download("model.pt")[-1:]) == ("cached", b"b")


def test_gc_keeps_what_a_running_node_has_saved(serve, tmp_path):
    engine = serve()
    name = engine.single(SAVE_AND_WAIT, ["model:artifact"], {"gate:str": str(tmp_path / "gate")})
    run = engine.start(name)
    printed(run, "\n")

    outcome = engine.client.gc(older_than=0)

    (tmp_path / "gate").touch()
    assert (outcome["freed"]["count"], outcome["recent"]["count"]) == (0, 1)
    assert run.wait(PATIENCE).download("model") == str(tmp_path / "gate").encode()


def test_gc_is_for_admins_and_checks_its_input(engine):
    token = engine.http("POST", "/tokens", {"name": "member", "role": "member"}).json["token"]
    assert engine.http("POST", "/gc", {}, {"Authorization": f"Bearer {token}"}).status == 403
    assert "'7' needs a unit" in engine.cli("gc", "--older-than", "7").stderr
    for age in (-1, "soon", "NaN"):
        refusal = engine.http("POST", "/gc", {"older_than": age})
        assert (refusal.status, refusal.json["detail"][:10]) == (422, "older_than")


class Stores:
    def __init__(self, store):
        self.store = store

    @hookimpl
    def artifact_store(self):
        return self.store


@pytest.mark.parametrize("moment", ["blobs", "delete"])
def test_a_blob_that_is_saved_again_while_it_is_collected_is_there_afterwards(
    set_up, tmp_path, monkeypatch, moment
):
    """Another engine saves it just after the collector has listed it, or as it deletes it."""
    monkeypatch.setattr(collecting, "SETTLING", 0)
    monkeypatch.setattr(collecting, "PATIENCE", 0)
    database, root = set_up().get("FLUKSIO_DATABASE", ""), str(tmp_path / "blobs")
    settings = Settings(tmp_path, database, root, executes="none")
    store = FsspecStore(root)
    with Engine(settings, [Stores(store)]) as collector, Engine(settings) as other:
        digest, _ = collector.artifacts.save([b"weights"])
        # The database's clock has whole milliseconds, so by it a new blob can lie in the future.
        (written,) = (tmp_path / "blobs").glob("*/*")
        os.utime(written, (0, 0))
        saving = threading.Thread(target=other.artifacts.save, args=([b"weights"],))
        plain = getattr(store, moment)

        def interrupted(*arguments):
            listed = list(plain()) if moment == "blobs" else None
            with pytest.raises(Conflict, match="under way"):
                collecting.collect(other, 0, dry_run=False)
            saving.start()
            saving.join(PATIENCE if listed else 0.5)  # it has to wait for a deletion
            return listed or plain(*arguments)

        setattr(store, moment, interrupted)
        outcome = collecting.collect(collector, 0, dry_run=False)
        saving.join(PATIENCE)

        assert outcome["freed"]["count"] == (moment == "delete")
        assert other.artifacts.size(digest) == len(b"weights")


@pytest.mark.embedded
def test_gc_cannot_take_what_a_backup_is_about_to_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, "PATIENCE", 0)
    settings, listed = Settings(tmp_path / "home", executes="none"), FsspecStore.digests

    def digests(store):
        with pytest.raises(Conflict, match="a backup"):
            collecting.collect(engine, 0, dry_run=False)
        return listed(store)

    with Engine(settings) as engine:
        engine.artifacts.save([b"weights"])
        monkeypatch.setattr(FsspecStore, "digests", digests)
        assert copying.back_up(settings, tmp_path / "backup")["artifacts"] == 1


@pytest.mark.embedded
def test_a_store_that_cannot_delete_is_refused(tmp_path):
    class Released:
        def digests(self):
            return []

    with (
        Engine(Settings(tmp_path, executes="none"), [Stores(Released())]) as engine,
        pytest.raises(Conflict, match="Released cannot delete"),
    ):
        collecting.collect(engine, 0, dry_run=True)
