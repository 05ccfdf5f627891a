"""Dashboards as they are read: against runs, pinned to runs, and live."""

import base64
import re
import shutil
import subprocess
import sys
from pathlib import Path

from browsing import HOSTILE, sweep
from dashboarding import chart, legend, publish, readout_at_the_end, shows, widget
from playwright.sync_api import expect

from harness import eventually, node, stream

ROOT = Path(__file__).parents[2]
STEPPED = """
import os, time
def process(gate):
    for step, loss in enumerate([8.0, 4.0]):
        yield {"loss": loss, "both": {"a": loss, "b": -loss}}
        while not os.path.exists(f"{gate}{step}"):
            time.sleep(0.01)
    return {"score": 0.75}
"""
PIXEL = "R0lGODlhAQABAIAAAP8AAAAAACH5BAAAAAAALAAAAAABAAEAAAICRAEAOw=="
PICTURES = f"""
from fluksio import save_artifact
def process():
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'
    return {{
        "photo": save_artifact({base64.b64decode(PIXEL)!r}),
        "plot": save_artifact(svg, "plot.svg"),
        "roc": {{"lines": [{{"label": "model", "points": [[0, 0], [0.5, 0.875]]}}]}},
        "verdict": {HOSTILE!r},
    }}
"""
PANEL = {"level": 1.0, "on:bool": False, "mode:str": "a", "count:int": 0, "ping:str": None}


def panel(engine, name):
    """A live flow, whose `twice` follows `level`."""
    double = node("double", "def process(level): return {'twice': 2 * level}", ["level"], ["twice"])
    return engine.publish(name, [double], PANEL, mode="live")


def live_values(engine, name):
    values = engine.client.state(name)["values"]
    return {message.partition(".")[2]: last["value"] for message, last in values.items()}


def test_a_comparison_opens_in_a_dashboard_that_is_built_for_it(tab, engine, train):
    low, high = sweep(engine, train, lr=[0.5, 2.0])
    page = tab.open(f"/compare?group={low['group_id']}")
    tab.button("Open in dashboard").click()
    tab.button(f"Build one from {train}").click()

    expect(legend(tab, "loss")).to_have_text(["lr=2", "lr=0.5"])
    assert tab.view == {"runs": f"{high.id},{low.id}"}
    shows(tab, "score", "40")
    expect(readout_at_the_end(tab, "seen")).to_contain_text("lr=0.52000")
    tab.assert_accessible()

    tab.open(f"/dashboards/{train}_results?runs={low.id[:8]},{high.id},0000000000")
    shows(tab, "score", "10")
    expect(tab.region("Runs shown")).to_contain_text("1 run cannot be found")

    tab.open(f"/runs/{low.id}")
    tab.button("Open in dashboard").click()
    link = page.get_by_role("dialog").get_by_role("link").first
    expect(link).to_contain_text(f"{train}_results")
    expect(tab.button(f"Build one from {train}")).to_have_count(0)
    link.click()
    shows(tab, "score", "10")
    page.get_by_role("link", name="Show current values").click()
    shows(tab, "score", "40")


def test_widgets_fill_in_as_the_newest_run_trains(tab, engine, tmp_path):
    provides = [stream("loss"), stream("both:record"), "score"]
    name = engine.single(STEPPED, provides, {"gate:str": str(tmp_path / "gate")})
    tiles = [widget("stat", "now", message=f"{name}.loss"), chart("both", f"{name}.both")]
    gauge = widget("gauge", "score", message=f"{name}.score", max=1, precision=3)
    tab.open(publish(engine, name, chart("loss", f"{name}.loss"), *tiles, gauge))
    shows(tab, "loss", f"{name} has not run yet.")

    engine.start(name)
    shows(tab, "now", "8")
    shows(tab, "score", "No value yet.")
    (tmp_path / "gate0").touch()
    expect(readout_at_the_end(tab, "loss")).to_have_text("step 1loss4")
    expect(legend(tab, "both")).to_have_text(["both.a", "both.b"])
    (tmp_path / "gate1").touch()
    shows(tab, "score", "0.750")
    expect(tab.region("score").get_by_role("img")).to_have_accessible_name("75% of the scale")


def test_text_and_images_show_while_their_node_goes_on(tab, engine, tmp_path):
    source = f"""
    import os, time, fluksio
    def process(gate):
        yield {{"sample": fluksio.save_artifact({base64.b64decode(PIXEL)!r})}}
        while not os.path.exists(gate):
            yield {{"phase": "warming up"}}
            time.sleep(0.05)
        return {{"phase": "done", "sample": fluksio.save_artifact(b"no picture")}}
    """
    provides = [stream("phase:str"), stream("sample:image")]
    name = engine.single(source, provides, {"gate:str": str(tmp_path / "gate")})
    run = engine.start(name)
    eventually(lambda: engine.client.image_ports(run.id)[0]["count"])
    tab.open(f"/dashboards/{engine.client.dashboard_from_flow(name)['name']}")
    picture = tab.region("sample").get_by_role("img")

    shows(tab, "phase", "warming up")
    expect(picture).to_have_js_property("naturalWidth", 1)
    (tmp_path / "gate").touch()
    shows(tab, "phase", "done")
    expect(tab.region("sample")).to_contain_text("cannot show this image")

    (tmp_path / "gate").unlink()
    run = engine.start(name)
    expect(picture).to_have_js_property("naturalWidth", 1)
    run.cancel()


def test_pinned_charts_keep_their_own_runs_and_take_in_new_ones(tab, engine, train):
    first, second = sweep(engine, train, lr=[1.0, 2.0])
    pins = {
        "latest": {"metric": f"{train}.loss", "flow": train, "latest": 2},
        "sweep": {"metric": "loss", "group": first["group_id"]},
        "chosen": {"metric": "loss", "ids": [first.id[:8]]},
    }
    charts = [widget("chart", title, source="runs", runs=pin) for title, pin in pins.items()]
    tab.open(f"{publish(engine, train, *charts)}?runs={second.id}")
    expect(legend(tab, "latest")).to_have_text(["lr=2", "lr=1"])

    engine.run(train, lr=3.0)

    # Sooner than the chart would have looked by itself.
    expect(legend(tab, "latest")).to_have_text(["lr=3", "lr=2"], timeout=8000)
    expect(legend(tab, "sweep")).to_have_text(["lr=2", "lr=1"])
    expect(readout_at_the_end(tab, "chosen")).to_contain_text("0.05")


def test_a_chart_says_why_a_restored_run_has_no_curve(tab, engine, train):
    recorded, restored = (engine.run(train, lr=0.123) for _ in range(2))
    engine.client.dashboard_from_flow(train)
    engine.http("DELETE", f"/runs/{recorded.id}")

    tab.open(f"/dashboards/{train}_results?runs={restored.id}")

    expect(tab.region("loss")).to_contain_text(f"run {recorded.id}, which recorded it, was deleted")
    shows(tab, "score", "2.46")


def test_images_series_and_markdown_are_drawn_and_fetch_nothing_from_elsewhere(tab, engine):
    name = engine.single(PICTURES, ["photo:image", "plot:image", "roc:series", "verdict:str"])
    engine.run(name)
    board = engine.client.dashboard_from_flow(name)
    text = (
        f"# Notes &amp; more\n\n**bold** {HOSTILE} [bad](javascript:window.hacked=1)\n\n"
        f"- [runs](/runs) ![pixel]({engine.url}/pixel.png)\n\n| a |\n|---|\n| `<b>` |"
    )
    notes = [
        widget("markdown", "notes", content=text),
        widget("markdown", "deep", content=">" * 9999),
    ]
    fetched = []
    tab.page.on("request", lambda request: fetched.append(request.url))

    tab.open(publish(engine, board["name"], *board["widgets"], *notes))

    for title, width in (("photo", 1), ("plot", 7)):
        expect(tab.region(title).get_by_role("img")).to_have_js_property("naturalWidth", width)
    expect(readout_at_the_end(tab, "roc")).to_have_text("x 0.5model0.875")
    shows(tab, "verdict", HOSTILE)
    shown = tab.region("notes")
    expect(shown.get_by_role("heading", level=3)).to_have_text("Notes & more")
    expect(shown).to_contain_text(f"bold {HOSTILE} bad")
    expect(shown.get_by_role("link")).to_have_text(["runs", "pixel"])
    expect(shown.get_by_role("cell")).to_have_text("<b>")
    expect(tab.region("deep")).to_contain_text(">>>")
    assert [url for url in fetched if "pixel" in url or url.endswith("/x")] == []


def test_controls_publish_to_a_live_flow_and_follow_it(tab, engine, name, train):
    panel(engine, name)
    engine.client.post(f"{name}.level", 2.0)
    path = publish(
        engine,
        name,
        chart("curve", f"{name}.level"),
        widget("stat", "twice", message=f"{name}.twice"),
        widget("slider", "level", target=f"{name}.level", max=10, step=0.5),
        widget("switch", "on", target=f"{name}.on"),
        widget("input", "count", target=f"{name}.count"),
        widget(
            "dropdown", "mode", target=f"{name}.mode", options=["a", {"label": "B", "value": "b"}]
        ),
        widget("button", "ping", target=f"{name}.ping", value="hello"),
    )
    page = tab.open(path)
    expect(readout_at_the_end(tab, "curve")).to_have_text(re.compile(r"\d\d:\d\d:\d\dlevel2$"))

    for _ in range(3):
        page.get_by_role("slider").press("ArrowRight")
    page.get_by_role("switch").click()
    page.get_by_role("combobox").select_option(label="B")
    tab.button("ping").click()
    page.get_by_role("textbox").fill("1.5")
    tab.button("Send").click()
    expect(page.get_by_role("alert")).to_contain_text("not a whole number")
    page.get_by_role("textbox").fill("12")
    page.get_by_role("textbox").press("Enter")

    shows(tab, "twice", "7")
    sent = {"level": 3.5, "twice": 7, "on": True, "mode": "b", "count": 12, "ping": "hello"}
    eventually(lambda: live_values(engine, name) == sent)
    engine.client.post(f"{name}.on", False)
    expect(page.get_by_role("switch")).not_to_be_checked()
    tab.assert_accessible()

    tab.refusals.append(409)
    engine.client.stop(name)
    page.get_by_role("switch").click()
    expect(tab.region("on").get_by_role("alert")).to_contain_text("is stopped")
    expect(page.get_by_role("switch")).not_to_be_checked()

    tab.open(f"{path}?runs={engine.run(train).id}")
    shows(tab, "twice", f"None of these runs is of {name}.")
    for role in ("slider", "switch", "combobox", "textbox"):
        expect(page.get_by_role(role)).to_be_disabled()
    expect(tab.button("ping")).to_be_disabled()


def test_editing_a_json_value_keeps_its_whole_floats(tab, engine, name):
    kinds = node(
        "kinds", "def process(gains): return {'seen': repr(gains)}", ["gains:json"], ["seen:str"]
    )
    engine.publish(name, [kinds], {"gains:json": {"p": 1.0, "n": 1}}, mode="live")
    tiles = [widget("input", "gains", target=f"{name}.gains")]
    tiles += [widget("stat", "seen", message=f"{name}.seen")]
    field = tab.open(publish(engine, name, *tiles)).get_by_role("textbox")
    expect(field).to_have_value('{"p":1.0,"n":1}')

    engine.client.post(f"{name}.gains", {"p": 2.0, "n": 2})
    expect(field).to_have_value('{"p":2.0,"n":2}')
    field.fill(field.input_value().replace('"n":2', '"n":3'))
    field.press("Enter")

    shows(tab, "seen", "{'p': 2.0, 'n': 3}")


def test_tiles_read_any_key_of_a_record_and_follow_a_flow_that_is_replaced(tab, engine, name):
    engine.publish(name, [], {"air:record": {"pm2.5": 1}}, mode="live")
    engine.client.post(f"{name}.air", {"pm2.5": 14, "lines": [1, 2]})
    tiles = widget("stat", "dust", message=f"{name}.air.pm2.5"), chart("all", f"{name}.air")
    tab.open(publish(engine, name, *tiles))
    shows(tab, "dust", "14")
    expect(legend(tab, "all")).to_have_text(["air.pm2.5"])

    engine.client.delete_flow(name)
    engine.publish(name, [], {"air:record": {"pm2.5": 5}}, mode="live")

    expect(tab.region("dust").get_by_text("5", exact=True)).to_be_visible(timeout=60_000)


def test_of_a_flood_of_values_the_last_thousand_are_kept(tab, engine, name):
    source = "def process(count):\n    for n in range(1, count + 1): yield {'n': n}"
    burst = node("burst", source, ["count:int"], [stream("n:int")])
    engine.publish(name, [burst], {"count:int": 1}, mode="live")
    tiles = chart("curve", f"{name}.n"), widget("stat", "last", message=f"{name}.n")
    engine.client.post(f"{name}.count", 1)
    tab.open(publish(engine, name, *tiles))
    shows(tab, "last", "1")

    engine.client.post(f"{name}.count", 5000)

    shows(tab, "last", "5000")
    expect(readout_at_the_end(tab, "curve")).to_contain_text("n5000")
    plot = tab.region("curve").get_by_role("application")
    plot.hover(position={"x": 5, "y": 30})
    expect(plot.get_by_role("status")).to_contain_text(re.compile(r"n4\d\d\d$"))


def test_a_viewer_only_reads(stranger, engine, name):
    path = publish(engine, panel(engine, name), widget("switch", "on", target=f"{name}.on"))
    token = engine.http("POST", "/tokens", {"name": name, "role": "viewer"}).json["token"]
    stranger.sign_in(token)

    page = stranger.open(f"{path}?edit=1")

    shows(stranger, "on", "Off")
    expect(page.get_by_role("switch")).to_be_disabled()
    expect(page.get_by_role("link", name="Edit")).to_have_count(0)


def test_the_house_example_heats_to_what_the_slider_says(tab, engine, tmp_path):
    ignored = shutil.ignore_patterns(".*")
    project = shutil.copytree(ROOT / "examples/house", tmp_path / "house", ignore=ignored)
    (commands,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/dashboards.md").read_text(), re.S)
    env = engine.env | {"PATH": f"{Path(sys.executable).parent}:{engine.env['PATH']}"}
    printed = subprocess.check_output(["sh", "-ec", commands], cwd=project, env=env, text=True)

    tab.page.goto(printed.split()[-1])

    shows(tab, "Heating", "true")
    expect(legend(tab, "Temperature")).to_have_text(["temperature", "target"])
    tab.page.get_by_role("slider").press("Home")
    shows(tab, "Heating", "false")
    engine.client.stop("house")
