"""A run may replace a node's settings, and is cached, retried and exported accordingly."""

import gc
import json

import pytest
from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from fluksio.errors import ApiError
from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid
from fluksio_core.flows.model import Node
from fluksio_core.hooks import hookimpl
from fluksio_core.runs.submissions import Request
from fluksio_core.settings import Settings
from fluksio_overrides.overriding import Overrides
from harness import PATIENCE, eventually, flow, node, nodes_of, write_files

SETTINGS = {"dropout": 0.1, "layers": 2, "decay": 0, "tag": "a", "fast": False, "extra": None}
ECHO = "def process(base, **settings): return {'seen': settings}"
PROJECT = """
    from fluksio import Flow, Port, node

    @node(provides=Port("out", "float"))
    def fit(dropout=%s):
        return dropout

    Flow("%s", nodes=[fit])
"""


@pytest.fixture(scope="module")
def tuned(engine):
    engine.client.put_secret("first", "hunter-one")
    settings = SETTINGS | {"key": {"$secret": "first"}}
    return engine.publish(
        "tuned",
        [
            node("load", "def process(): return {'base': 1}", [], ["base"]),
            node(
                "fit", ECHO.replace("base,", "base, key,"), ["base"], ["seen:json"], params=settings
            ),
        ],
    )


def test_an_override_reaches_its_node_and_the_cache_key_but_no_other_node(engine, tuned):
    assert engine.run(tuned).result["seen"] == SETTINGS

    run, again = (engine.run(tuned, **{"fit.dropout": 0.5}) for _ in range(2))

    assert (run["params"], run.result["seen"]) == (
        {"fit.dropout": 0.5},
        SETTINGS | {"dropout": 0.5},
    )
    assert [record["status"] for record in run["nodes"]] == ["cached", "ok"]
    assert nodes_of(run)["fit"]["cache_miss"] == "setting dropout: 0.1 -> 0.5"
    assert nodes_of(again)["fit"]["status"] == "cached"
    assert engine.run(tuned).result["seen"] == SETTINGS
    retried = engine.client.run(engine.client.retry(run.id)["id"], wait=PATIENCE)
    assert retried["result"] == run.result


def test_an_override_may_not_hide_a_part_of_an_input(engine, name):
    fit = node("fit", "def process(fit, dropout): pass", ["fit:record"], params={"dropout": 0.0})
    engine.publish(name, [fit], {"fit:record": {"lr": 1}})

    assert engine.run(name, **{"fit.dropout": 0.2}).status == "ok"
    with pytest.raises(ApiError, match="both a setting and a part of the input 'fit'"):
        engine.run(name, **{"fit.dropout": 0.2, "fit": {"dropout": 0.6}})


def test_a_filter_on_a_setting_that_no_run_overrode_says_so(engine, name):
    engine.publish(name, [node("fit", "def process(unused): pass", params={"unused": 1})])

    with pytest.raises(ApiError, match=r"No run has overridden `param\.fit\.unused`"):
        engine.client.runs(where="param.fit.unused = 1")


def test_an_override_that_equals_an_outdated_default_is_passed(engine, name, tmp_path):
    write_files(tmp_path, {"flows.py": PROJECT % (0.1, name)})
    engine.sync(tmp_path)
    write_files(tmp_path, {"flows.py": PROJECT % (0.75, name)})

    outs = [engine.run(name, **given).result["out"] for given in ({}, {"fit.dropout": 0.1}, {})]

    assert outs == [0.75, 0.1, 0.75]


@pytest.mark.embedded
def test_a_default_whose_keys_json_would_change_is_no_setting(engine, name, tmp_path):
    write_files(tmp_path, {"flows.py": PROJECT % ("0.1, weights={0: 1.0}", name)})
    engine.sync(tmp_path)

    with pytest.raises(ApiError, match="Its settings are: dropout"):
        engine.client.submit(name, {"fit.weights": {0: 5.0}})


@pytest.mark.embedded
def test_a_misspelt_range_is_not_taken_for_text(engine, tuned):
    ranges = ["--set=fit.dropout=log(0.1,1)", "--set=fit.extra=loguniform(0.1,1)"]
    refused = engine.cli("search", tuned, *ranges, "--minimize", "base")
    assert refused.returncode == 1 and "'fit.extra' is not usable" in refused.stderr


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"fti.dropout": 1}, "Its nodes are: load, fit"),
        ({"fit.drop": 1}, "Its settings are: dropout, layers"),
        ({"fit.dropout": "0.5"}, "'fit.dropout' of flow 'tuned' takes a float"),
        ({"fit.fast": 1}, "takes a bool"),
        ({"fit.key": "hunter-plain"}, "holds a secret"),
        ({"fit.key": {"$secret": "unset"}}, "'unset', which is not set"),
    ],
)
def test_a_bad_override_is_refused_at_submit(engine, tuned, params, message):
    with pytest.raises(ApiError, match=message) as refusal:
        engine.client.submit(tuned, params)
    assert refusal.value.status == 422 and "hunter" not in refusal.value.detail


def test_a_secret_is_swapped_by_reference_and_masked(engine):
    for secret in ("one", "two"):
        engine.client.put_secret(secret, f"hunter-{secret * 2}")
    source = "def process(key): print(key); return {'end': key[-2:]}"
    name = engine.single(source, ["end:str"], params={"key": {"$secret": "one"}})

    run = engine.run(name, **{"work.key": {"$secret": "two"}})

    assert run.result == {"end": "wo"}
    assert "hunter" not in json.dumps(run.row)
    assert "hunter" not in engine.cli("sweep", name, "--set", "work.key=hunter(,").stderr


@pytest.mark.embedded
def test_the_command_line_reads_a_value_by_its_settings_type(engine, tuned):
    given = ["dropout=1", "layers=1e2", "decay=1e-4", "tag=007", "fast=yes", "extra=[1]"]

    done = engine.cli("run", tuned, *(f"--set=fit.{each}" for each in given), "--wait", "--json")

    seen = {"dropout": 1.0, "layers": 100, "decay": 1e-4, "tag": "007", "fast": True, "extra": [1]}
    assert repr(json.loads(done.stdout)["result"]["seen"]) == repr(seen)
    share = engine.cli("run", tuned, "--set", "fit.layers=1.0", "--json")
    assert repr(json.loads(share.stdout)["params"]) == "{'fit.layers': 1.0}"
    assert "Its settings are: fit.dropout" in engine.cli("run", tuned, "--set", "fit.x=1").stderr
    assert "takes a number" in engine.cli("run", tuned, "--set", "fit.layers=10.000").stderr


@pytest.mark.embedded
def test_a_swept_setting_is_a_column_of_the_export(engine, tuned):
    done = engine.cli("sweep", tuned, "--set", "fit.dropout=0.2,0.3,None", "--wait", "--json")

    rows = engine.client.export_runs(group=json.loads(done.stdout)[0]["group_id"])
    assert {(row["param.fit.dropout"], row.get("metric.seen.dropout")) for row in rows} == {
        (value, value) for value in (0.2, 0.3, None)
    }


@pytest.mark.embedded
def test_a_webhooks_secret_is_not_offered_as_a_setting(engine, name):
    settings = {"url": "/in", "method": "POST", "secret": "hunter-hook"}
    hook = {"id": "in", "type": "http", "params": settings, "provides": [{"name": "temp"}]}
    engine.client.put_flow(flow(name, [hook], mode="live"))

    assert engine.http("GET", f"/flows/{name}/settings?draft=true").json["data"] == []


class WindowSchema(Schema):
    low = fields.Integer(load_default=0)
    high = fields.Integer(validate=validate.Range(max=9))
    password = fields.String(metadata={"secret": True})

    @validates_schema
    def ordered(self, data, **_):
        if data.get("low", 0) > data.get("high", 9):
            raise ValidationError("low is above high.", "low")


class Window:
    """A kind whose settings have a schema."""

    name, title, description, has_source, code_digest = "window", "", "", False, ""
    settings = WindowSchema()

    @hookimpl
    def node_kinds(self):
        return [self]

    def check(self, flow, node):
        return ()

    def open(self, run):
        return self

    def execute(self, call, placement):
        return {"out": call.settings()}

    def close(self):
        pass


def window_engine(home, **settings):
    engine = Engine(Settings(home, **settings), [Window()])
    window = {"id": "w", "type": "window", "params": {"high": 5}}
    engine.catalog.save("f", flow("f", [window | {"provides": [{"name": "out", "dtype": "json"}]}]))
    engine.catalog.publish("f", None)
    return engine


def test_a_kinds_schema_offers_its_settings_and_judges_them(tmp_path):
    with window_engine(tmp_path) as engine:
        run = engine.submissions.submit("f", Request({"w.low": 3}))
        assert json.loads(engine.control.wait(run["id"], PATIENCE)["result"])["out"]["low"] == 3
        with pytest.raises(Invalid, match=r"'w.high' of flow 'f' is refused: .* 9"):
            engine.submissions.submit("f", Request({"w.high": 10}))
        both = engine.submissions.submit("f", Request({"w.low": 7, "w.high": 8}))
        assert engine.control.wait(both["id"], PATIENCE)["status"] == "ok"
        crossed = engine.submissions.submit("f", Request({"w.low": 7}))
        assert "low is above high" in engine.control.wait(crossed["id"], PATIENCE)["status_reason"]


def test_a_setting_that_its_schema_calls_secret_is_neither_shown_nor_taken_in_the_open(tmp_path):
    with window_engine(tmp_path) as engine:
        typed = {"id": "w", "type": "window", "params": {"password": "hunter-typed"}}
        engine.catalog.save("f", flow("f", [typed]))
        offered = Overrides(engine).describe(engine.catalog.runnable("f", draft=True))
        assert "w.password" in str(offered) and "hunter" not in str(offered)
        with pytest.raises(Invalid, match="holds a secret"):
            engine.submissions.submit("f", Request({"w.password": "hunter-other"}))


def test_an_executor_without_the_plugin_does_not_ignore_an_override(tmp_path):
    with window_engine(tmp_path, executes="none") as engine:
        run = engine.submissions.submit("f", Request({"w.low": 3}))
    with window_engine(tmp_path, disabled=frozenset({"overrides"})) as engine:
        ended = engine.control.wait(run["id"], PATIENCE)
    assert (ended["status"], "no input 'w.low'" in ended["status_reason"]) == ("error", True)


def test_the_nodes_of_overridden_runs_are_not_kept(tmp_path):
    def kept():
        gc.collect()
        return sum(type(thing) is Node and thing.name == "f.kept" for thing in gc.get_objects())

    with Engine(Settings(tmp_path)) as engine:
        engine.catalog.save("f", flow("f", [node("kept", "def process(k): pass", params={"k": 0})]))
        engine.catalog.publish("f", None)
        entries = [{"params": {"kept.k": k}} for k in range(20)]
        for run in engine.submissions.sweep("f", entries, Request()):
            assert engine.control.wait(run["id"], PATIENCE)["status"] == "ok"
        eventually(lambda: kept() < 10, 10)
