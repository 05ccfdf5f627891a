"""The table sorts, filters and counts exactly, however the history changes beneath it."""

import math
import random

import pytest
from histories import ECHO, echoes, get, sweep

from harness import GATED, PATIENCE, eventually, node


def table(engine, **query):
    return get(engine, "/runs/table", **query)


def ids_in(page):
    return [run["id"] for run in page["runs"]]


def bulk(engine, action, ids):
    return engine.http("POST", "/runs/bulk", {"action": action, "ids": ids}).json


def test_numbers_sort_as_numbers_then_text_and_what_is_missing_last(either):
    name, _ = echoes(either, [10, None, "b", 1e-5, math.nan, -math.inf, 2, "a"])

    def column(sort, order):
        page = table(either, flow=name, sort=sort, order=order)
        return [run["values"].get(sort) for run in page["runs"]]

    assert column("param.x", "asc") == ["-Infinity", 1e-5, 2, 10, "a", "b", "NaN", None]
    assert column("param.x", "desc") == [10, 2, 1e-5, "-Infinity", "b", "a", "NaN", None]
    assert column("metric.y", "asc") == ["-Infinity", 1e-5, 2, 10, "NaN", None, None, None]


def test_pages_follow_one_order_with_the_newest_first_among_equals(either):
    draw = random.Random(1)
    name, runs = echoes(either, [draw.randrange(30) for _ in range(120)])
    newest_first = runs[::-1]
    for order in ("asc", "desc"):
        ranked = sorted(newest_first, key=lambda run: run.result["y"], reverse=order == "desc")
        pages = [
            table(either, flow=name, sort="metric.y", order=order, limit=3, offset=offset)
            for offset in range(0, 123, 3)
        ]
        assert [run for page in pages for run in ids_in(page)] == [run.id for run in ranked]
        assert {page["total"] for page in pages} == {120}
    assert ids_in(table(either, flow=name)) == [run["id"] for run in either.client.runs(name, 50)]


def test_the_columns_are_the_leaves_that_vary_under_the_filter(either):
    name = either.single(ECHO, ["y:json"], {"x:json": 0})
    shared = {"nan": math.nan, "layers": [1, 2], "note": "n" * 300}

    def arms(*changes):
        entries = [{"params": {"x": shared | change}, "seed": 1} for change in changes]
        return sweep(either, name, entries)

    deep = arms({"net": {"depth": 1, "width": 8}}, {"net": {"depth": 2, "width": 8.0}})
    odd = arms({"flag": True}, {"flag": 1, "note": "n" * 299 + "!", "extra": 0})
    assert table(either, group=deep[0]["group_id"][:8])["columns"] == {
        "params": ["param.x.net.depth"],
        "metrics": ["metric.y.nan", "metric.y.net.depth", "metric.y.net.width"],
    }
    varied = table(either, group=odd[0]["group_id"])["columns"]["params"]
    assert varied == ["param.x.extra", "param.x.flag", "param.x.note"]
    seeded = either.run(name, seed=2, x=deep[0]["params"]["x"])
    page = table(either, ids=f"{deep[0].id},{seeded.id[:10]},gone")
    assert (ids_in(page), page["columns"]["params"]) == ([seeded.id, deep[0].id], ["seed"])
    either.client.delete(deep[1].id)
    assert table(either, group=deep[0]["group_id"])["columns"]["params"] == []


def test_the_table_follows_a_run_to_its_end(either, tmp_path):
    source = GATED + "    return {'y': 7}"
    name = either.single(source, ["y"], {"gate:str": ""})
    run = either.start(name, gate=str(tmp_path / "gate"))
    eventually(lambda: table(either, flow=name, status="running")["total"])
    assert table(either, flow=name)["columns"]["metrics"] == []
    (tmp_path / "gate").touch()
    run.wait(PATIENCE)
    assert table(either, flow=name, status="running")["total"] == 0
    page = table(either, flow=name, status="ok")
    assert (page["columns"]["metrics"], ids_in(page)) == (["metric.y"], [run.id])


def test_runs_that_take_the_place_of_deleted_ones_are_seen(either):
    name, runs = echoes(either, [1, 2, 3, 4])
    assert table(either, flow=name)["total"] == 4
    bulk(either, "delete", [run.id for run in runs[1:]])
    new = sweep(either, name, [{"params": {"x": x}} for x in (9, 0, 8)])
    expected = [run.id for run in (new[0], new[2], runs[0], new[1])]
    assert ids_in(table(either, flow=name, sort="param.x")) == expected


def test_a_bulk_action_goes_on_past_the_runs_that_refuse_it(either, tmp_path):
    name = either.single(GATED, (), {"gate:str": ""})
    ended = either.execute(name, gate=str(tmp_path))
    running = either.start(name, gate=str(tmp_path / "never"))
    eventually(lambda: running.refresh().status == "running")
    retried = bulk(either, "retry", [running.id, ended.id, "gone"])
    assert (retried["done"], retried["runs"][0]["parent_id"]) == ([ended.id], ended.id)
    assert [failure["id"] for failure in retried["failed"]] == [running.id, "gone"]
    deleted = bulk(either, "delete", [running.id, ended.id])
    assert deleted["done"] == [ended.id] and "Cancel it first" in deleted["failed"][0]["detail"]
    assert bulk(either, "cancel", [running.id])["done"] == [running.id]
    assert running.wait(PATIENCE).status == "cancelled"


def test_a_run_keeps_its_graph_when_its_flow_is_deleted(either, name):
    nodes = [node("a", ECHO, ["x"], ["y"]), node("b", "def process(y): return {'z': y}", "y", "z")]
    run = either.run(either.publish(name, nodes, {"x": 1}, outputs=["z"]))
    assert run["flow_deleted"] is False
    either.client.delete_flow(name)
    assert run.refresh()["flow_deleted"] is True
    assert get(either, f"/runs/{run.id}/graph") == {
        "nodes": [
            {"id": "a", "requires": ["x"], "provides": ["y"]},
            {"id": "b", "requires": ["y"], "provides": ["z"]},
        ],
        "inputs": ["x"],
        "outputs": ["z"],
    }


@pytest.mark.parametrize("query", ["sort=params", "order=up", "limit=-1", "status=fine"])
def test_a_wrong_query_is_refused_by_name(either, query):
    reply = either.http("GET", f"/runs/table?{query}")
    assert (reply.status, reply.json["detail"].partition(":")[0]) == (422, query.partition("=")[0])


def test_a_wide_table_keeps_the_sorted_and_the_outer_columns(engine):
    source = "def process(): return {'z': 1, 'deep': {f'n{n}': n for n in range(50)}}"
    flow = engine.single(source, ["z", "deep:record"])
    engine.result(flow)

    table = engine.http("GET", f"/runs/table?flow={flow}&columns=2&sort=metric.deep.n7").json

    assert table["columns"]["metrics"] == ["metric.deep.n7", "metric.z"] and table["left_out"] == 49
    assert table["runs"][0]["values"] == {"seed": None, "metric.deep.n7": 7, "metric.z": 1}
