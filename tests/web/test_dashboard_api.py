"""Dashboards over HTTP, on either database."""

import json
import math
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fluksio.sdk.client import ApiError
from harness import eventually, flow, node, stream

TRAIN = """
def process(lr):
    for step in range(3):
        yield {"loss": lr / (step + 1)}
    return {"score": 2 * lr, "report": {"val": {"f1": 0.5}, "odd": float("nan")}}
"""
HELD = """
import os, time
def process(gate):
    yield {"loss": 4.0}
    yield {"loss": 3.0}
    while not os.path.exists(gate):
        time.sleep(0.01)
"""


def stat(**changes):
    return {"id": "a", "type": "stat", "config": {"message": "train.score"}} | changes


def widget(kind, **config):
    return {"widgets": [stat(type=kind, config=config)]}


def pinned(**runs):
    return widget("chart", source="runs", runs={"metric": "loss"} | runs)


def refusal(call, *arguments, **options):
    with pytest.raises(ApiError) as caught:
        call(*arguments, **options)
    return caught.value.status, caught.value.detail


@pytest.fixture
def train(either, name):
    fit = node("fit", TRAIN, ["lr"], [stream("loss"), "score", "report:record"])
    return either.publish(name, [fit], {"lr": 0.5}, outputs=["score"])


def test_a_draft_shows_only_once_it_is_published(either, name):
    client = either.client
    created = either.http("POST", f"/dashboards/{name}", {"title": "One"}).json
    assert (created["version"], created["widgets"], created["has_draft"]) == (1, [], False)
    assert either.http("POST", f"/dashboards/{name}").status == 409

    draft = client.put_dashboard(created | {"title": "Two", "widgets": [stat()]})

    assert (draft["version"], draft["has_draft"]) == (2, True)
    assert draft["widgets"][0]["layout"] == {"lg": {"x": 0, "y": 0, "w": 4, "h": 2}}
    assert client.get_dashboard(name)["title"] == "One"
    assert client.get_dashboard(name, draft=True) == draft
    assert client.put_dashboard(draft) == draft
    client.publish_dashboard(name, 2)
    (listed,) = [entry for entry in client.dashboards() if entry["name"] == name]
    assert (listed["title"], listed["flows"], listed["has_draft"]) == ("Two", ["train"], False)
    client.delete_dashboard(name)
    for call in (client.get_dashboard, client.publish_dashboard, client.delete_dashboard):
        assert refusal(call, name)[0] == 404


def test_a_stale_version_changes_nothing_even_after_a_discard(either, name):
    client = either.client
    first = client.put_dashboard({"name": name, "title": "first"})
    assert refusal(client.discard_dashboard_draft, name)[0] == 409
    client.publish_dashboard(name)
    mine = client.put_dashboard(first | {"title": "mine"})
    restored = client.discard_dashboard_draft(name, mine["version"])
    assert (restored["title"], restored["has_draft"]) == ("first", False)
    theirs = client.put_dashboard(restored | {"title": "theirs"})

    status, detail = refusal(client.put_dashboard, mine | {"title": "late"})

    assert (status, f"version {theirs['version']}, not 2" in detail) == (409, True)
    assert refusal(client.publish_dashboard, name, 2)[0] == 409
    assert refusal(client.discard_dashboard_draft, name, 2)[0] == 409
    assert client.get_dashboard(name, draft=True) == theirs


def test_of_simultaneous_saves_one_wins(either, name):
    opened = either.client.put_dashboard({"name": name})

    def save(number):
        return either.http("PUT", f"/dashboards/{name}", opened | {"title": str(number)}).status

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(save, range(8)))

    assert sorted(statuses) == [200] + [409] * 7
    assert either.client.get_dashboard(name)["title"] == str(statuses.index(200))


BAD = [
    ({"name": "other"}, "name: "),
    ({"titel": ""}, "titel: Unknown field"),
    ({"title": "\ud800"}, "title: "),
    ({"columns": 0}, "columns: "),
    ({"version": "1"}, "version: "),
    ({"widgets": {}}, "widgets: "),
    ({"widgets": [None]}, "widgets[0]: "),
    ({"widgets": [stat()] * 101}, "widgets: Give 0 to 100, not 101"),
    ({"widgets": [stat(), stat()]}, "widgets[1].id: 'a' is taken"),
    ({"widgets": [stat(type="pie")]}, "widgets[0].type: Must be one of: chart"),
    ({"widgets": [stat(type=[])]}, "widgets[0].type: "),
    ({"widgets": [stat(config=[])]}, "widgets[0].config: "),
    ({"widgets": [stat(layout={"lg": {"x": 9, "y": 0, "w": 4, "h": 1}})]}, "layout.lg: x + w"),
    ({"widgets": [stat(layout={"lg": {"x": 0, "y": 0, "w": 4, "h": 0}})]}, "layout.lg.h: "),
    (widget("stat"), "widgets[0].config.message: Missing"),
    (widget("stat", message="score"), "config.message: Name a message with its flow"),
    (widget("gauge", message="a.b", min=5, max=5), "config.max: Must be above min"),
    (widget("gauge", message="a.b", min=math.nan), "config.min: "),
    (widget("markdown", content="x" * 10_001), "config.content: "),
    (widget("chart"), "config.series: "),
    (widget("chart", series=[{"label": "a"}]), "config.series[0].message: "),
    (widget("chart", source="runs"), "config.runs: "),
    (pinned(), "config.runs: Give exactly one"),
    (pinned(flow="a", group="0f"), "config.runs: Give exactly one"),
    (pinned(flow="a", latest=51), "config.runs.latest: "),
    (pinned(ids=["0f", "no"]), "config.runs.ids[1]: "),
    (widget("switch"), "config.target: Missing"),
    (widget("button", target="a.b", value="x" * 2000), "config.value: "),
    (widget("slider", target="a.b", step=0), "config.step: "),
    (widget("dropdown", target="a.b", options=[1, {"label": "a"}]), "config.options[1].value: "),
]


def test_a_bad_document_is_refused_by_its_field_and_not_kept(either, name):
    for document, field in BAD:
        for method in ("PUT", "POST"):
            reply = either.http(method, f"/dashboards/{name}", document)
            assert (reply.status, field in reply.json["detail"]) == (422, True), reply.json
    assert either.http("GET", f"/dashboards/{name}").status == 404
    assert "name: 'No' is not a name" in either.http("POST", "/dashboards/No").json["detail"]


def test_from_flow_publishes_a_chart_per_stream_and_a_tile_per_output(either, train):
    built = either.client.dashboard_from_flow(train)

    assert built == either.client.get_dashboard(f"{train}_results")
    assert (built["version"], built["columns"], built["has_draft"]) == (1, 12, False)
    assert built["widgets"] == [
        {
            "id": "chart_loss",
            "type": "chart",
            "title": "loss",
            "layout": {"lg": {"x": 0, "y": 0, "w": 8, "h": 4}},
            "config": {"series": [{"message": f"{train}.loss", "label": "loss"}]},
        },
        {
            "id": "out_score",
            "type": "stat",
            "title": "",
            "layout": {"lg": {"x": 8, "y": 0, "w": 4, "h": 2}},
            "config": {"message": f"{train}.score"},
        },
    ]
    assert refusal(either.client.dashboard_from_flow, "nothing")[0] == 404


def test_from_flow_follows_the_flow_but_overwrites_no_edit(either, train):
    client, name = either.client, f"{train}_results"
    assert client.dashboard_from_flow(train) == client.dashboard_from_flow(train)
    either.publish(train, [node("fit", TRAIN, [], [stream("loss"), stream("sample:image")])])
    rebuilt = client.dashboard_from_flow(train)
    assert [widget["type"] for widget in rebuilt["widgets"]] == ["chart", "image"]

    client.put_dashboard(rebuilt | {"title": "Mine"})
    assert refusal(client.dashboard_from_flow, train)[0] == 409
    client.publish_dashboard(name)
    assert refusal(client.dashboard_from_flow, train)[0] == 409
    assert client.get_dashboard(name)["title"] == "Mine"
    assert client.dashboard_from_flow(train, force=True)["title"] == ""


def test_from_flow_says_what_did_not_fit(either):
    ports = [f"out_{number}" for number in range(120)]
    either.client.put_flow(flow("w" * 128, [node("wide", "", [], ports)]))

    widgets = either.client.dashboard_from_flow("w" * 128)["widgets"]

    assert len(widgets) == 100
    assert widgets[-1]["config"]["content"].startswith("21 more widgets")


def values(engine, run, *names):
    wanted = ",".join(name if ":" in name else f"{run['flow']}.{name}" for name in names)
    found = engine.http("GET", f"/runs/values?ids={run.id}&names={wanted.replace(':', '.')}")
    return {name.partition(".")[2]: shown["value"] for name, shown in found.json[run.id].items()}


def test_a_runs_values_include_inputs_and_what_is_no_output(either, train):
    names = ("lr", "score", "loss", "report.val.f1", "report.odd", "report.no", "no", "other:lr")
    expected = {"lr": 3, "score": 6, "loss": 1.0, "report.val.f1": 0.5, "report.odd": "NaN"}
    executed, restored = either.run(train, lr=3), either.run(train, lr=3)

    assert restored["nodes"][0]["status"] == "cached"
    assert values(either, executed, *names) == values(either, restored, *names) == expected


def test_runs_that_have_begun_are_found_behind_a_queue_and_read_as_they_go(either, tmp_path):
    name = either.single(HELD, [stream("loss")], {"gate:str": str(tmp_path / "open")})
    runs = either.client.sweep(name, [{"seed": seed} for seed in range(6)], no_cache=True)

    def started(query):
        return [run["id"] for run in either.http("GET", f"/runs/started?{query}").json]

    try:
        eventually(lambda: len(started(f"flow={name}&limit=9")) == 4)
        begun = [run for run in reversed(runs) if run.refresh().status == "running"]
        assert started(f"flow={name}") == [begun[0].id]
        assert started(f"group={runs[0]['group_id'][:8]}&limit=9") == [run.id for run in begun]
        eventually(lambda: values(either, begun[0], "loss") == {"loss": 3.0})
        assert either.http("GET", "/runs/started").status == 422
    finally:
        (tmp_path / "open").touch()


def test_the_manuals_example_runs(either, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/dashboards.md").read_text()
    blocks = dict(re.findall(r"```(python|json)\n(.*?)```", page, re.DOTALL))
    either.publish("train", [node("fit", TRAIN, ["lr"], [stream("loss"), "score"])], {"lr": 0.5})
    monkeypatch.setenv("FLUKSIO_URL", either.url)
    monkeypatch.setenv("FLUKSIO_TOKEN", either.token)

    exec(blocks["python"], {})

    assert capsys.readouterr().out == "train_results 2 ['chart_loss', 'out_score', 'recent']\n"
    assert either.client.put_dashboard(json.loads(blocks["json"]))["has_draft"]
