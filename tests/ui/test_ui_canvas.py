import math
import re

import pytest
from browsing import HOSTILE
from playwright.sync_api import expect

from harness import GATED, Served, eventually, flow, node, stream, write_files

HUGE = 2**64 + 1
DOUBLE = "def process(x): return {'y': 2 * x}"
PAINTER = {
    "painter-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: painter\nVersion: 1\n",
    "painter-1.dist-info/entry_points.txt": "[fluksio.plugins]\npainter = painter\n",
    "painter.py": """
        from marshmallow import Schema, fields, validate
        from fluksio_core.hooks import hookimpl

        class Brush(Schema):
            width = fields.Float()

        class Settings(Schema):
            wall = fields.String(required=True, metadata={"description": "What to paint."})
            colour = fields.String(load_default="red", validate=validate.OneOf(["red", "blue"]))
            coats = fields.Integer(load_default=1)
            glossy = fields.Boolean(load_default=False)
            key = fields.String()
            brush = fields.Nested(Brush)

        class Painter:
            name, title, description, has_source = "paint", "Painter", "Paints.", False
            settings = Settings()
            def check(self, flow, node): return []
            def open(self, run): raise NotImplementedError("It is only ever edited.")

        @hookimpl
        def node_kinds():
            return [Painter()]
    """,
}
PIPELINE = """
from fluksio import Flow, node

@node(provides="y")
def work(k=1.0):
    return k

coded = Flow("coded", nodes=[work])
"""


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """An engine that also has a stranger's kind of node."""
    packages = tmp_path_factory.mktemp("packages")
    write_files(packages, PAINTER)
    served = Served(tmp_path_factory.mktemp("engine"), env={"PYTHONPATH": str(packages)})
    yield served
    served.stop()


def card(tab, name):
    return tab.region("Graph").get_by_role("button", name=re.compile(rf"^{name}\b"))


def editor(tab, name="work"):
    return tab.page.get_by_role("textbox", name=f"Source of {name}")


def write(tab, source, name="work"):
    editor(tab, name).press("ControlOrMeta+a")
    tab.page.keyboard.insert_text(source)


def fill(scope, **texts):
    for label, text in texts.items():
        scope.get_by_label(label, exact=True).fill(text)


def save(tab):
    tab.button("Save to draft").click()
    expect(tab.page.get_by_text("Saved", exact=True)).to_be_visible()


def draft_of(engine, name):
    return engine.client.flow_documents(name)["draft"]


def test_a_flow_is_built_tried_published_and_deleted(tab, engine, name):
    page = tab.open("/flows")
    tab.button("New flow").click()
    fill(page, Name=name, Title=HOSTILE)
    tab.button("Create").click()
    tab.button("Add node").click()
    fill(page, Id="work")
    tab.button("Add to draft").click()
    write(tab, DOUBLE)
    tab.button("Ports").click()
    for side, message in (("required", "x"), ("provided", "y")):
        tab.button(f"Add {side} port").click()
        fill(page.get_by_role("group", name=f"{side} port 1"), Message=message)
    save(tab)

    expect(card(tab, "work")).to_contain_text("1 issue")
    expect(tab.region("Requires")).to_contain_text("which no node provides")
    tab.button("Close").click()
    tab.button("Settings").click()
    tab.button("Add input").click()
    fill(page, **{"Message": "x", "Initial value": "1.5", "Outputs": "y"})
    save(tab)
    expect(card(tab, "work")).not_to_contain_text("issue")

    tab.button("Run draft").click()
    fill(page.get_by_role("dialog"), x="21")
    tab.button("Run").click()
    expect(card(tab, "work")).to_have_text(re.compile("ok.* y 42"))
    assert engine.client.run(tab.view["run"])["draft"] is True

    tab.button("Review and publish").click()
    expect(page.get_by_label("Changes to Node work")).to_contain_text(DOUBLE)
    tab.assert_accessible()
    tab.button("Publish").click()
    expect(tab.button("Run")).to_be_visible()
    assert engine.result(name) == {"y": 3}

    tab.button("Delete flow").click()
    tab.confirm("Delete")
    expect(page.get_by_role("heading", name="Flows")).to_be_visible()
    assert engine.http("GET", f"/flows/{name}").status == 404


def test_an_edit_changes_what_was_typed_and_nothing_else(tab, engine, name):
    odd = {"float": 1.0, "huge": HUGE, "limit": math.inf, "text": "NaN", "map": {"10": 1, "2": 2}}
    nodes = [node(id, "def process(**_): pass", params=odd) for id in ("work", "other", "extra")]
    engine.publish(name, nodes, {"tiny": 1e-7, "whole": 2.0, "gap": math.nan})
    before = engine.client.flow_documents(name)["published"]
    page = tab.open(f"/flows/{name}?node=work&tab=settings")

    fill(page, **{"Id": "fit", "Timeout in seconds": "soon", "Device": "gpu"})
    page.get_by_label("Cache").uncheck()
    tab.button("Add setting").click()
    fill(page.get_by_role("group", name="setting 6"), **{"Name": "rate", "Value (JSON)": "3.0"})
    card(tab, "other").click()
    expect(card(tab, "work").get_by_role("img", name="unsaved")).to_be_visible()
    card(tab, "work").click()
    tab.button("Save to draft").click()
    expect(page.get_by_label("Timeout in seconds")).to_be_focused()
    tab.assert_accessible()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("2.5")
    page.keyboard.press("ControlOrMeta+s")
    expect(tab.region("Node fit")).to_be_visible()
    card(tab, "extra").click()
    tab.button("Remove node").click()
    tab.confirm("Remove")
    expect(card(tab, "extra")).to_be_hidden()

    work, other, _ = before["nodes"]
    typed = {"id": "fit", "timeout": 2.5, "device": "gpu", "cache": False}
    fit = work | typed | {"params": odd | {"rate": 3.0}}
    assert repr(draft_of(engine, name)) == repr(before | {"nodes": [fit, other], "version": 3})

    tab.button("Review and publish").click()
    changes = ["Node fit added", "Node work removed", "Node extra removed"]
    expect(page.locator("summary")).to_have_text(changes)
    tab.button("Discard these changes").click()
    expect(card(tab, "extra")).to_be_visible()
    assert draft_of(engine, name) is None


def test_a_stale_edit_is_a_conflict_and_other_edits_are_kept(tab, engine, name):
    engine.publish(name, [node("work", "# first"), node("other", "# first")])
    page = tab.open(f"/flows/{name}?node=work&tab=source")
    write(tab, "# mine")
    engine.client.put_source(name, "work", "# theirs")

    page.keyboard.press("ControlOrMeta+s")
    expect(tab.region("Conflict").get_by_label("Theirs and yours")).to_contain_text("# theirs")
    expect(tab.button("Save to draft")).to_be_disabled()
    expect(editor(tab)).to_have_text("# mine")
    assert engine.client.get_source(name, "work") == "# theirs"
    tab.button("Take theirs").click()
    expect(editor(tab)).to_have_text("# theirs")

    write(tab, "# mine again")
    engine.client.put_source(name, "work", "# theirs again")
    page.keyboard.press("ControlOrMeta+s")
    tab.button("Keep mine").click()
    engine.client.put_source(name, "other", "# elsewhere")
    save(tab)
    sources = [saved["source"] for saved in draft_of(engine, name)["nodes"]]
    assert sources == ["# mine again", "# elsewhere"]

    tab.refusals.append(409)
    tab.button("Review and publish").click()
    expect(page.get_by_label("Changes to Node other")).to_contain_text("# elsewhere")
    engine.client.put_source(name, "other", "# unseen")
    tab.button("Publish").click()
    expect(page.get_by_role("alert")).to_contain_text("changed since you read it")
    assert draft_of(engine, name)
    tab.button("Read it again").click()
    expect(page.get_by_label("Changes to Node other")).to_contain_text("# unseen")


@pytest.mark.parametrize("choice", ["Keep mine", "Take theirs"])
def test_an_edit_of_a_node_that_was_removed_elsewhere_is_not_lost(tab, engine, name, choice):
    engine.publish(name, [node("work", "# first")])
    page = tab.open(f"/flows/{name}?node=work&tab=source")
    write(tab, "# mine")
    engine.client.put_flow(flow(name, []))

    page.keyboard.press("ControlOrMeta+s")
    expect(tab.region("Conflict")).to_contain_text("removed elsewhere")
    tab.button(choice).click()

    if choice == "Keep mine":
        save(tab)
        assert engine.client.get_source(name, "work") == "# mine"
    else:
        expect(tab.region("Flow")).to_be_visible()
        assert draft_of(engine, name)["nodes"] == []


def test_what_is_typed_during_a_save_is_kept(tab, engine, name):
    engine.publish(name, [node("work", "# first")])
    page, held = tab.open(f"/flows/{name}?node=work&tab=source"), []
    write(tab, "# one")
    page.route("**/documents", lambda route: held.append(route), times=1)
    with page.expect_request("**/documents"):
        page.keyboard.press("ControlOrMeta+s")
    page.keyboard.type(", two")
    eventually(lambda: page.title() and held)[0].continue_()

    expect(tab.button("Save to draft")).to_be_enabled()
    assert engine.client.get_source(name, "work") == "# one"
    save(tab)
    assert engine.client.get_source(name, "work") == "# one, two"


def test_a_strangers_kind_gets_a_form_from_its_schema(tab, engine, name):
    engine.http("PUT", "/secrets/door", {"value": "hunter2"})
    engine.client.put_flow(flow(name, []))
    page = tab.open(f"/flows/{name}")
    tab.button("Add node").click()
    expect(page.get_by_label("Kind").get_by_role("option")).to_have_count(2)
    fill(page, Id="work")
    page.get_by_label("Kind").select_option("Painter")
    tab.button("Add to draft").click()

    expect(page.get_by_label("wall", exact=True)).to_have_accessible_description(
        re.compile("wall: Missing")
    )
    fill(page, wall="12", coats=str(HUGE), brush='{"width": 2.0}')
    page.get_by_label("colour").select_option("blue")
    page.get_by_label("glossy").select_option("true")
    tab.button("Use a secret for key").click()
    page.get_by_label("key", exact=True).select_option("door")
    save(tab)

    expect(card(tab, "work")).not_to_contain_text("issue")
    typed = {"wall": "12", "coats": HUGE, "brush": {"width": 2.0}, "colour": "blue", "glossy": True}
    (saved,) = draft_of(engine, name)["nodes"]
    assert repr(saved["params"]) == repr(typed | {"key": {"$secret": "door"}})


def test_a_run_shows_on_the_graph_as_it_goes(tab, engine, name, tmp_path):
    gated = GATED.replace('print("waiting")', 'yield {"loss": 0.25}') + "    return {'x': 4}"
    failing = f"def process(x):\n    print({HOSTILE!r})\n    raise ValueError('no good')"
    nodes = [node("fit", gated, ["gate:str"], [stream("loss"), "x"]), node("judge", failing, ["x"])]
    engine.publish(name, nodes, {"gate:str": str(tmp_path / "gate")})
    tab.open(f"/flows/{name}?node=judge")
    expect(tab.region("Node judge")).to_contain_text("It has not run yet.")

    engine.start(name)
    expect(card(tab, "fit")).to_have_text(re.compile("running.* loss 0.25"))
    (tmp_path / "gate").touch()

    expect(card(tab, "fit")).to_have_text(re.compile("ok.* x 4"))
    expect(tab.region("Traceback")).to_contain_text("ValueError: no good")
    expect(tab.region("Logs")).to_have_text(HOSTILE)


def test_a_live_flow_is_watched_and_steered(tab, engine, name):
    source = "def process(x):\n    print('wait\\r\\033[1mgot\\033[0m', x)\n    return {'y': 8 / x}"
    engine.publish(name, [node("work", source, ["x"], ["y"])], {"x": None}, mode="live")
    page = tab.open(f"/flows/{name}")

    def post(text):
        expect(tab.button("Post x")).to_be_visible()
        card(tab, "x").click()
        expect(page.get_by_label("x", exact=True)).to_be_focused()
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")

    post("2")
    expect(card(tab, "work")).to_have_text(re.compile("active.* y 4"))
    tab.assert_accessible()
    engine.http("POST", f"/messages/{name}.x", {"value": 0})
    expect(tab.region("In trouble")).to_contain_text("ZeroDivisionError")
    tab.region("In trouble").get_by_role("link").click()
    expect(tab.region("Traceback")).to_contain_text("8 / x")
    expect(tab.region("Logs")).to_contain_text(re.compile(r"^got 2.0"))
    expect(tab.region("Node work")).to_contain_text("2 executions")
    tab.button("Trigger").click()
    expect(tab.region("Node work")).to_contain_text("3 executions")

    tab.button("Stop").click()
    expect(card(tab, "work")).to_contain_text("stopped")
    tab.button("Start").click()
    expect(tab.region("Showing")).to_have_text("active")

    engine.client.post(f"{name}.x", 57)
    expect(card(tab, "x")).to_contain_text("57")
    engine.publish(name, [], {"x:str": "hello"}, mode="live")
    expect(card(tab, "x")).to_contain_text("hello")


def test_sync_leaves_an_edit_of_a_coded_flow_unless_forced(tab, engine, tmp_path):
    write_files(tmp_path, {"pipeline.py": PIPELINE})
    engine.sync(tmp_path)
    page = tab.open("/flows/coded")
    expect(tab.region("Defined in code")).to_contain_text(f"ModulepipelineFolder{tmp_path}")
    card(tab, "work").click()
    tab.button("Settings").click()
    fill(page, **{"Value (JSON)": "5.0"})
    save(tab)
    tab.button("Review and publish").click()
    tab.button("Publish").click()
    expect(tab.button("Run")).to_be_visible()

    refused = engine.cli("sync", cwd=tmp_path)

    assert (refused.returncode, "--force" in refused.stderr) == (1, True)
    assert engine.result("coded") == {"y": 5}
    assert engine.client.flow_documents("coded")["published"]["nodes"][0]["defaults"] == {}
    assert engine.cli("sync", "--force", cwd=tmp_path).returncode == 0
    assert engine.result("coded") == {"y": 1}


@pytest.mark.parametrize("shape", ["deep", "wide", "ring"])
def test_a_thousand_nodes_stay_within_reach(tab, engine, name, shape):
    def needs(n):
        if shape == "wide":
            return ["x"] if n < 999 else [f"m{other}" for other in range(n)]
        return ["x", f"m{(n - 1) % 1000}"] if n or shape == "ring" else ["x"]

    nodes = [node(f"n{n}", "pass", needs(n), [f"m{n}"]) for n in range(1000)]
    engine.client.put_flow(flow(name, nodes, {"x": 1}, mode="live" if shape == "ring" else "batch"))
    page = tab.open(f"/flows/{name}")
    expect(card(tab, "n0")).to_be_in_viewport()

    page.get_by_label("Find a node").fill("n998")
    page.keyboard.press("Enter")

    expect(card(tab, "n998")).to_be_in_viewport()
    expect(card(tab, "n997")).to_be_in_viewport()
    assert tab.region("Graph").get_by_role("button").count() < 60


def test_a_viewer_reads_source_and_only_that_fetches_the_editor(stranger, engine, name):
    engine.publish(name, [node("work", "def process(:\n    pass")])
    stranger.sign_in(engine.http("POST", "/tokens", {"name": name, "role": "viewer"}).json["token"])
    fetched = []
    stranger.page.on("request", lambda request: fetched.append(request.url))
    page = stranger.open("/flows")
    page.get_by_role("link", name=name).click()
    stranger.region("Issues").get_by_role("link").click()
    expect(stranger.region("Node work")).to_contain_text("SyntaxError")
    assert not any("codemirror" in url for url in fetched)

    stranger.button("Source").click()
    expect(editor(stranger).locator(".faulty")).to_have_text("def process(:")
    assert any("codemirror" in url for url in fetched)
    editor(stranger).press("x")
    expect(editor(stranger)).to_have_text("def process(:    pass")
    expect(page.get_by_role("button", name=re.compile("Add|Save|Remove|Run"))).to_have_count(0)
    stranger.assert_accessible()
