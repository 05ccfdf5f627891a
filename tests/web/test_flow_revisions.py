"""What the canvas asks of the API: revisions, both documents, and a run's values."""

import math
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from fluksio.errors import ApiError
from fluksio_core.engine import DATABASE_FILE, Engine
from fluksio_core.settings import Settings
from harness import flow, node, stream

CHANGES = {
    "save": lambda client, name, **seen: client.put_flow(flow(name, []), **seen),
    "source": lambda client, name, **seen: client.put_source(name, "work", "# mine", **seen),
    "publish": lambda client, name, **seen: client.publish(name, **seen),
    "discard": lambda client, name, **seen: client.discard_draft(name, **seen),
    "delete": lambda client, name, **seen: client.delete_flow(name, **seen),
}


def refusal(call, *arguments, **options):
    with pytest.raises(ApiError) as raised:
        call(*arguments, **options)
    return raised.value.status, raised.value.detail


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_to_an_earlier_revision_is_refused(either, change):
    client, name = either.client, either.single("def process(): pass")
    seen = client.get_flow(name)["revision"]
    client.put_source(name, "work", "# theirs")
    before = client.flow_documents(name)

    status, detail = refusal(change, client, name, revision=seen)

    assert (status, "changed since you read it" in detail) == (409, True)
    assert client.flow_documents(name) == before
    change(client, name, revision=before["revision"])
    assert either.http("GET", f"/flows/{name}/documents").json != before


def test_one_of_several_edits_of_a_revision_wins(either):
    name = either.single("def process(): pass")
    path = f"/flows/{name}/nodes/work/source?revision={either.client.get_flow(name)['revision']}"
    with ThreadPoolExecutor(6) as pool:
        sent = pool.map(lambda n: either.http("PUT", path, {"code": f"# {n}"}).status, range(6))
        statuses = list(sent)

    assert sorted(statuses) == [200] + [409] * 5
    assert either.client.get_source(name, "work") == f"# {statuses.index(200)}"


def test_creating_never_replaces_and_saving_never_revives(either, name):
    client, document = either.client, flow(name, [])
    seen = client.put_flow(document, revision="none")["revision"]
    assert "already" in refusal(client.put_flow, document, revision="none")[1]

    client.delete_flow(name)

    assert "was deleted" in refusal(client.put_flow, document, revision=seen)[1]
    assert refusal(client.get_flow, name)[0] == 404


def test_reading_a_drafts_inputs_stores_nothing(engine, name):
    def documents():
        with closing(sqlite3.connect(engine.home / DATABASE_FILE)) as database:
            return database.execute("SELECT count(*) FROM documents").fetchone()

    engine.client.put_flow(flow(name, [], {"lr": 0.5}))
    before = documents()

    (declared,) = engine.http("GET", f"/flows/{name}/inputs?draft=true").json["data"]

    assert (declared["initial"], documents()) == (0.5, before)


def test_only_a_change_of_what_is_published_is_told(tmp_path):
    with closing(Engine(Settings(tmp_path))) as engine:
        catalog, told = engine.catalog, []
        catalog.on_published = told.append
        catalog.save("f", {})
        assert told == []
        catalog.publish("f", None)
        catalog.publish("f", None)
        catalog.save("f", {"title": "other"})
        catalog.save("f", {})
        assert told == ["f"]
        catalog.delete("f")
        assert told == ["f", "f"]


def test_a_runs_values_include_those_between_its_nodes(engine, name):
    source = """
    def process(lr):
        yield {"loss": float("nan")}
        return {"small": [lr], "large": "x" * 5000}
    """
    first = node("first", source, ["lr"], [stream("loss"), "small:list", "large:str"])
    failing = "def process(small):\n    yield {'seen': 7}\n    raise ValueError"
    then = node("then", failing, ["small:list"], [stream("seen"), "never"])
    run = engine.execute(engine.publish(name, [first, then], {"lr": 0.5}, outputs=["never"]))

    values = engine.client.request("GET", f"/runs/values?ids={run.id}")[run.id]

    assert math.isnan(values.pop(f"{name}.loss")["value"])
    expected = {"lr": {"value": 0.5}, "small": {"value": [0.5]}, "large": {}, "seen": {"value": 7}}
    assert values == {f"{name}.{message}": shown for message, shown in expected.items()}


def test_a_secret_that_nodes_hand_on_is_not_among_the_values(engine, name):
    engine.http("PUT", "/secrets/token", {"value": "hunter2"})
    source = "def process(key): return {'header': 'Bearer ' + key}"
    first = node("first", source, [], ["header:str"], params={"key": {"$secret": "token"}})
    then = node("then", "def process(header): return {'said': 'ok'}", ["header:str"], ["said:str"])
    run = engine.execute(engine.publish(name, [first, then], outputs=["said"]))

    for names in ("", f"{name}.header,{name}.said"):
        values = engine.http("GET", f"/runs/values?ids={run.id}&names={names}").json[run.id]

        assert values == {f"{name}.header": {}, f"{name}.said": {"value": "ok"}}


def test_nor_is_a_secret_that_a_run_was_given_as_an_override(engine, name):
    engine.http("PUT", "/secrets/token", {"value": "hunter2"})
    source = "def process(key): return {'login': {'key': key, 'tries': 3}, 'done': 1}"
    work = node("work", source, [], ["login:record", "done"], params={"key": ""})
    engine.publish(name, [work], outputs=["done"])
    run = engine.execute(name, **{"work.key": {"$secret": "token"}})

    names = [f"{name}.login{path}" for path in ("", ".key", ".tries")]
    values = engine.http("GET", f"/runs/values?ids={run.id}&names={','.join(names)}").json[run.id]

    assert [values[name] for name in names] == [{}, {}, {"value": 3}]


def test_the_manuals_example_of_a_revision(engine):
    page = (Path(__file__).parents[2] / "docs/canvas.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)

    assert subprocess.check_output([sys.executable, "-c", example], env=engine.env) == b"409\n"
