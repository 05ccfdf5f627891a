"""Flows as documents: validation, drafts, versions and publishing."""

import pytest

from harness import GATED, PATIENCE, flow, node, printed

ANY = "def process(**inputs): pass"


def giving(value):
    return node("work", f"def process(): return {{'x': {value}}}", provides=["x"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodez": []}, "nodez: Unknown field; use one of: name, title, mode"),
        ({"mode": "stream"}, "mode: Must be one of: live, batch."),
        ({"name": "other"}, "named 'other'"),
        ({"nodes": [node("Fit-1", ANY)]}, "nodes[0].id: 'Fit-1' is not a name"),
        ({"nodes": [node("a", ANY, ["x:tensor"])]}, "nodes[0].requires[0].dtype: Must be one of"),
        ({"nodes": [node("a", ANY, timeout=-1)]}, "nodes[0].timeout: Must be greater"),
        ({"nodes": [node("a", ANY), node("a", ANY)]}, "two nodes called 'a'"),
    ],
)
def test_a_malformed_document_is_refused_and_not_saved(engine, name, change, message):
    reply = engine.http("PUT", f"/flows/{name}", flow(name, []) | change)
    assert reply.status == 422
    assert message in reply.json["detail"]
    assert engine.http("GET", f"/flows/{name}").status == 404


@pytest.mark.parametrize(
    ("code", "where", "nodes", "details"),
    [
        ("unprovided", ("a", "x"), [node("a", ANY, ["x"])], {}),
        ("type_mismatch", ("a", "x"), [node("a", ANY, ["x:str"])], {"inputs": {"x": 1}}),
        ("two_providers", ("work", "x"), [giving(1)], {"inputs": {"x": 1}}),
        ("unknown_output", (None, "y"), [giving(1)], {"outputs": ["y"]}),
        ("bad_initial", (None, "n"), [], {"inputs": {"n:int": 0.5}}),
        ("unknown_type", ("a", None), [node("a", ANY, type="cobol")], {}),
        ("no_source", ("a", None), [{"id": "a"}], {}),
    ],
)
def test_an_issue_is_listed_and_refuses_the_run(engine, name, code, where, nodes, details):
    engine.publish(name, nodes, **details)
    (issue,) = engine.http("POST", f"/flows/{name}/validate").json["issues"]
    assert (issue["code"], (issue["node"], issue["port"])) == (code, where)
    reply = engine.http("POST", f"/runs/flows/{name}")
    assert reply.status == 422
    assert issue["message"] in reply.json["detail"]


def test_a_document_is_given_its_defaults(engine, name):
    saved = engine.http(
        "PUT", f"/flows/{name}/", {"nodes": [{"id": "a", "provides": [{"name": "x"}]}]}
    )
    definition = saved.json["definition"]
    (a,) = definition["nodes"]
    assert (definition["mode"], definition["version"], saved.json["has_draft"]) == ("live", 1, True)
    assert (a["type"], a["provides"][0]["dtype"]) == ("python", "float")
    assert name in [listed["name"] for listed in engine.http("GET", "/flows/").json["data"]]


def test_a_document_that_is_read_and_sent_back_still_runs(engine):
    source = "def process(limit): return {'seen': repr(limit)}"
    name = engine.single(source, ["seen:str"], {"limit": float("inf")})
    definition = engine.http("GET", f"/flows/{name}").json["definition"]
    assert engine.http("PUT", f"/flows/{name}", definition).json["issues"] == []
    engine.client.publish(name)
    assert engine.result(name) == {"seen": "inf"}


def test_a_draft_runs_only_when_asked_until_it_is_published(engine, name):
    engine.client.put_flow(flow(name, [giving(1)]))
    assert "is not published" in engine.http("POST", f"/runs/flows/{name}").json["detail"]
    assert engine.client.publish(name, 1)["has_draft"] is False
    assert engine.client.put_flow(flow(name, [giving(2)], version=1))["definition"]["version"] == 2
    draft = engine.client.submit(name, draft=True).wait(PATIENCE)
    published = engine.execute(name)
    assert (published.result, published["flow_version"], published["draft"]) == ({"x": 1}, 1, False)
    assert (draft.result, draft["flow_version"], draft["draft"]) == ({"x": 2}, 2, True)
    engine.client.publish(name, 2)
    assert engine.result(name) == {"x": 2}


def test_a_stale_version_is_a_conflict_and_changes_nothing(engine, name):
    engine.publish(name, [giving(1)])
    engine.client.put_flow(flow(name, [giving(2)], version=1))
    stale = engine.http("PUT", f"/flows/{name}", flow(name, [giving(3)], version=1))
    assert (
        stale.status == engine.http("POST", f"/flows/{name}/publish", {"version": 1}).status == 409
    )
    assert "is at version 2, not 1" in stale.json["detail"]
    assert engine.client.get_source(name, "work") == giving(2)["source"]
    assert engine.result(name) == {"x": 1}


def test_the_version_of_a_discarded_draft_is_not_used_again(engine, name):
    engine.publish(name, [giving(1)])
    stale = engine.client.put_flow(flow(name, [giving(2)]))["definition"]
    engine.client.discard_draft(name)
    engine.client.put_flow(flow(name, [giving(3)], version=1))

    assert engine.http("PUT", f"/flows/{name}", stale).status == 409


def test_a_source_is_part_of_the_draft_and_goes_with_it(engine, name):
    engine.publish(name, [giving(1)])
    engine.client.put_source(name, "work", giving(2)["source"])
    assert engine.client.get_flow(name)["has_draft"] is True
    assert engine.result(name) == {"x": 1}
    assert engine.http("POST", f"/flows/{name}/discard-draft").json["has_draft"] is False
    assert engine.client.get_source(name, "work") == giving(1)["source"]


def test_a_waiting_draft_run_reads_the_draft_again_and_a_published_one_does_not(serve, name):
    engine = serve("--max-runs", "1")
    blocker = engine.start(engine.single(GATED, inputs={"gate:str": "never"}))
    printed(blocker, "waiting")
    engine.publish(name, [giving(1)], {"old": 1})
    runs = [engine.client.submit(name, draft=True), engine.client.submit(name)]
    engine.publish(name, [giving(2)], {"new": 2})
    blocker.cancel()
    outcomes = [(run.wait(PATIENCE).result, run["params"], run["flow_version"]) for run in runs]
    assert outcomes == [({"x": 2}, {"new": 2}, 2), ({"x": 1}, {"old": 1}, 1)]


def test_runs_outlive_their_flow(engine, name):
    run = engine.execute(engine.publish(name, [giving(1)]))
    engine.client.delete_flow(name)
    assert run.refresh().result == {"x": 1}
    assert engine.http("POST", f"/runs/{run.id}/retry").status == 404
    assert engine.http("DELETE", f"/flows/{name}").status == 404
