"""Names, tags and notes; actions on what a filter matches; and an index that is never stale."""

import csv
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pasts import ask, echo_flow, found, past, store
from sqlalchemy import func, select

from bench.seeding import add_series_to_all, noisy_curve
from fluksio.sdk.client import ApiError, Client
from fluksio_core.engine import Engine
from fluksio_core.settings import Settings
from fluksio_core.store.tables import chunks
from fluksio_query.tables import annotations
from harness import FLUKSIO, GATED, PATIENCE, Served, eventually

ROOT = Path(__file__).parents[2]


def written(run):
    return run["name"], run["tags"], run["note"]


def test_a_run_is_named_at_submit_and_afterwards_and_its_retry_inherits(either):
    client, flow = either.client, echo_flow(either)
    run = client.submit(flow, name="first", tags=["b", "a", "b"], note="x\n%s", idempotency_key="k")
    assert written(run.row) == written(run.wait(PATIENCE).row) == ("first", ["a", "b"], "x\n%s")
    assert written(plain := client.submit(flow).row) == ("", [], "")
    assert found(either, flow, 'tag = "a" and note contains "%"') == [run.id]

    run.annotate(name="second", add_tags=["c"], remove_tags=["a"])
    assert written(client.submit(flow, idempotency_key="k").row) == ("second", ["b", "c"], "x\n%s")
    again = client.retry(run.id)
    assert written(again) == written(run.row)
    assert written(client.annotate(run.id[:8], tags=[], note="")) == ("second", [], "")
    assert found(either, flow, 'tag = "c"') == [again["id"]]
    assert found(either, flow, 'name != "second"') == [plain["id"]]


@pytest.mark.parametrize(
    "body",
    [
        {"name": "two\nlines"},
        {"name": "n" * 201},
        {"note": "a\0"},
        {"tags": "best"},
        {"tags": ["a,b"]},
        {"tags": [""]},
        {"tags": ["\ud800"]},
        {"tags": list(map(str, range(51)))},
    ],
    ids=lambda body: ascii(body)[:24],
)
def test_a_wrong_annotation_is_refused_by_name_and_makes_no_run(engine, body):
    flow, (field,) = echo_flow(engine), body
    reply = engine.http("POST", f"/runs/flows/{flow}/sweep", body | {"runs": [{}]})
    assert (reply.status, reply.json["detail"][: len(field)]) == (422, field)
    assert engine.client.runs(flow) == []


def test_tags_that_are_added_at_once_are_all_kept_up_to_the_limit(either):
    _, (first, second) = past(either, [{}, {}])
    tags = [f"t{number:02}" for number in range(50)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda tag: either.client.annotate(second, add_tags=[tag]), tags))
    assert either.client.run(second)["tags"] == tags
    reply = either.http("POST", "/query/annotate", {"ids": [first, second], "add_tags": ["more"]})
    assert (reply.status, either.client.run(first)["tags"]) == (422, [])


def test_the_cli_and_the_exports_show_them_after_the_usual_columns(engine):
    flow, ids = past(engine, [{"params": {"x": x}, "result": {"y": x / 4}} for x in (2, 3, 1)])
    usual = engine.cli("export", "runs", "--flow", flow).stdout.splitlines()[0].split(",")
    assert usual[-2:] == ["param.x", "metric.y"]
    assert "name" not in engine.cli("runs", "--flow", flow).stdout
    change = ("--name", "=base", "--tag", "a", "--tag", "b", "--note", "one\n\x1b[2Jtwo")
    assert engine.cli("annotate", ids[0][:8], *change).stdout == "annotated 1 run\n"

    listed = engine.cli("runs", "--flow", flow, "--sort", "metric.y").stdout.splitlines()
    assert [line.split()[0] for line in listed] == ["run", ids[1], ids[0], ids[2]]
    assert listed[2].split()[1] == "=base" and listed[2].split()[-3:] == ["a,b", "0.5", "x=2"]
    assert re.search(r"a, b\nnote +one\n +\\x1b\[2Jtwo", engine.cli("show", ids[0]).stdout)
    exported = engine.cli("export", "runs", "--flow", flow, "--where", "param.x > 1").stdout
    header, *rows = csv.reader(exported.splitlines(keepends=True))
    assert header == [*usual, "name", "tags", "note"]
    assert [row[-3:-1] for row in rows] == [["", "[]"], ["'=base", '["a","b"]']]


def test_deleting_by_a_filter_needs_the_right_count(either):
    flow, ids = past(either, [{"params": {"x": x}} for x in range(1300)])
    where = f'flow = "{flow}" and param.x >= 50'
    with store(either) as database:
        add_series_to_all(database, ids, f"{flow}.loss", noisy_curve(10))
    assert either.client.annotate_where(where, name="doomed") == 1250

    unsure = either.cli("delete", "--where", where)
    assert unsure.returncode == 1 and "add --expect 1250" in unsure.stderr
    assert "it is empty" in either.cli("delete", "--where", " ", "--expect", 1).stderr
    assert "give it once" in either.cli("delete", "--where", where, "--where", where).stderr
    assert "Give both" in either.cli("delete", "--flow", flow, "--expect", 1).stderr
    for body, status in (({}, 422), ({"expect": 1249}, 409), ({"where": "", "expect": 0}, 422)):
        reply = either.http("POST", "/runs/bulk", {"action": "delete", "where": where} | body)
        assert reply.status == status
    assert either.cli("runs", "--where", where, "--count").stdout == "1250\n"

    assert either.cli("delete", "--where", where, "--expect", 1250).stdout == "deleted 1250 runs\n"
    assert found(either, flow, "param.x >= 0") == found(either, flow) == ids[:50]
    with store(either) as database:
        left = select(func.count().label("n"))
        assert database.one(left.where(chunks.c.name == f"{flow}.loss"))["n"] == 50
        assert database.one(left.where(annotations.c.name == "doomed"))["n"] == 0


def test_a_filter_follows_runs_as_they_are_cancelled_retried_and_end(either, tmp_path):
    client, gate = either.client, tmp_path / "gate"
    flow = either.single(GATED + "    return {'y': 7}", ["y"], {"gate:str": str(gate)})
    runs = client.sweep(flow, [{"seed": seed} for seed in range(6)], no_cache=True, tags=["s"])
    ours, ids = f'flow = "{flow}" and tag = "s"', [run.id for run in runs]
    eventually(lambda: client.count(f'{ours} and status = "running"') == 4)

    refused = either.cli("delete", "--where", f"{ours} and seed = 0", "--expect", 1)
    assert (refused.returncode, "Cancel it first" in refused.stderr) == (1, True)
    assert either.cli("cancel", "--where", f"{ours} and seed > 3").stdout == "cancelled 2 runs\n"
    assert found(either, flow, 'status = "cancelled"') == ids[4:]
    retried = client.retry_where(f"{ours} and seed >= 3", expect=3)
    assert (retried["done"], retried["failed"][0]["id"]) == (ids[4:], ids[3])
    assert found(either, flow, "metric.y = 7") == []

    gate.touch()
    for run_id in [*ids[:4], *(run["id"] for run in retried["runs"])]:
        client.run(run_id, wait=PATIENCE)
        assert run_id in found(either, flow, 'metric.y = 7 and tag = "s"')
    assert client.cancel_where(ours)["count"] == 0


def test_runs_that_end_while_two_processes_ask_are_seen_at_once(either, tmp_path):
    flow = echo_flow(either)
    database = either.database or f"sqlite:///{either.home / 'fluksio.sqlite'}"
    settings = Settings(either.home, database, executes="none")
    other = Engine(settings)
    queries = other.hook.web_queries(engine=other)

    def run_and_ask(x):
        run = either.run(flow, x=x)
        where = f'flow = "{flow}" and metric.y = {x}'
        assert (queries.matching(where) if x % 2 else set(found(either, flow, where))) == {run.id}
        either.client.delete(run.id)  # SQLite then gives its number to the next run
        assert not queries.matching(where)

    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(run_and_ask, range(40)))
    finally:
        other.close()


def test_runs_with_more_values_than_a_batch_holds_are_all_found(either):
    changes = [{"result": {"text": "a" * size + str(size)}} for size in (1, 300_000, 200_000) * 3]
    flow, ids = past(either, changes)
    assert found(either, flow, 'metric.text contains "a200000"') == ids[2::3]
    assert found(either, flow, "metric.text != null") == ids


def test_a_viewer_may_ask_but_not_annotate(engine):
    flow, ids = past(engine, [{"seed": 1}])
    minted = engine.http("POST", "/tokens", {"name": flow, "role": "viewer"}).json
    viewer = Client(engine.url, minted["token"])
    assert viewer.count("seed = 1", flow=flow) == 1
    with pytest.raises(ApiError, match="needs the role member"):
        viewer.annotate(ids[0], name="mine")


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_runs_from_before_the_plugin_and_from_without_it_are_found(request, tmp_path, database):
    url = request.getfixturevalue("new_postgresql")() if database == "postgresql" else ""
    without = Served(tmp_path, "--database", url, "--disable", "query")
    try:
        flow = echo_flow(without)
        before = without.run(flow, x=1)
        assert "name" not in before.row and ask(without, "/runs/table").json["total"] == 1
        assert "need the plugin `query`" in ask(without, "/runs", where="seed = 1").json["detail"]
        assert without.http("POST", f"/runs/flows/{flow}", {"tags": ["a"]}).status == 422

        upgraded = Engine(Settings(without.home, url, executes="none"))
        queries = upgraded.hook.web_queries(engine=upgraded)
        assert queries.matching("metric.y > 0") == {before.id}
        after = without.run(flow, x=2)
        without.client.delete(before.id)
        assert queries.matching("metric.y > 0") == {after.id}
        upgraded.close()
    finally:
        without.stop()


def test_the_examples_in_the_manual_run(engine, tmp_path):
    def block(page, language):
        return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]

    def output(*command):
        env = engine.env | {"PATH": f"{Path(FLUKSIO).parent}:{engine.env['PATH']}"}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    (tmp_path / "pipeline.py").write_text(block("README.md", "python"))
    shown = output("sh", "-ec", block("docs/query.md", "sh"))
    assert "slow and steady" in shown and shown.endswith("deleted 2 runs\n")
    assert len((tmp_path / "grid.csv").read_text().splitlines()) == 4
    assert output(sys.executable, "-c", block("docs/query.md", "python")) == (
        "slow and steady ['best', 'grid']\nbaseline ['best', 'paper']\n"
    )


def test_the_cli_retries_what_matches(engine):
    flow, ids = past(engine, [{"params": {"x": x}} for x in (1, 2, 3)])
    ours = f'flow = "{flow}" and param.x > '
    assert engine.cli("retry", "--where", ours + "1", "--expect", 1).returncode == 1
    assert engine.cli("retry", "--where", ours + "9").returncode == 0
    assert engine.cli("retry", "--where", ours + "1", "--wait").returncode == 0
    assert [run["parent_id"] for run in engine.client.runs(flow)] == [*ids[:0:-1], None, None, None]


def test_retries_of_several_sweeps_are_not_called_one_sweep(engine):
    flow = engine.single("def process(x): pass", inputs={"x": 0})
    for _ in range(2):
        engine.client.sweep(flow, [{}])[0].wait()

    done = engine.cli("retry", "--where", f'flow = "{flow}"')

    assert (done.stdout.count("queued"), "sweep" in done.stdout) == (2, False)
