from browsing import HOSTILE
from playwright.sync_api import expect

from harness import node, stream

HALTING = """
import os, time
def process(gate):
    print("first half")
    yield {"loss": 2.0}
    while not os.path.exists(gate):
        print("\\rwaiting", end="", flush=True)
        time.sleep(0.05)
    print("\\rsecond half")
    yield {"loss": 1.0}
    return {"score": 0.75}
"""
FAILING = """
def process(data, text):
    print("\\x1b[31m" + text)
    raise ValueError(text)
"""
SAVING = """
import base64, fluksio
SCRIPT = "<script>top.hacked = 1</script>"
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
def process():
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7">{SCRIPT}</svg>'
    return {
        "photo": fluksio.save_artifact(base64.b64decode(PIXEL), "photo.png"),
        "plot": fluksio.save_artifact(svg.encode(), "plot.svg", "image/svg+xml"),
        "page": fluksio.save_artifact(SCRIPT.encode(), "page.html", "text/html"),
        "notes": fluksio.save_artifact(b"line\\n" * 100_000, "notes.txt"),
    }
"""


def test_logs_and_curves_grow_while_a_run_goes_on(tab, engine, tmp_path):
    name = engine.single(HALTING, [stream("loss"), "score"], {"gate:str": str(tmp_path / "gate")})
    tab.open(f"/runs/{engine.start(name).id}")

    expect(tab.region("Logs of work")).to_have_text("first half waiting")
    expect(tab.figure("loss")).to_contain_text("1 point by")
    expect(tab.button("Retry")).to_be_disabled()
    (tmp_path / "gate").touch()

    expect(tab.region("Logs of work")).to_have_text("first half second half")
    expect(tab.figure("loss")).to_contain_text("2 points by")
    expect(tab.region("Result")).to_contain_text("0.75")


def test_a_failure_shows_its_traceback_as_text_and_can_be_retried(tab, engine, name):
    nodes = [
        node("load", "def process(): return {'data': 1}", provides=["data"]),
        node("fit", FAILING, ["data", "text:str"]),
    ]
    run = engine.run(engine.publish(name, nodes, {"text:str": HOSTILE}))
    page = tab.open(f"/runs/{run.id}")

    expect(tab.region("Logs of fit")).to_have_text(HOSTILE)
    expect(tab.region("Traceback of fit")).to_contain_text(f"ValueError: {HOSTILE}")
    expect(tab.region("Parameters")).to_contain_text(HOSTILE)
    expect(page.get_by_role("img", name="How the nodes are wired")).to_have_text("data")
    tab.button("load ok").click()
    expect(page.get_by_text("This node has printed nothing.")).to_be_visible()
    tab.assert_accessible()

    tab.button("Retry").click()
    expect(tab.region("Details")).to_contain_text(f"Retry of{run.id[:8]}")
    expect(tab.region("Nodes")).to_contain_text(f"Restored from run {run.id[:8]}")


def test_a_cache_miss_is_explained(tab, engine, train):
    engine.run(train, lr=0.5)
    tab.open(f"/runs/{engine.run(train, lr=0.25).id}")

    expect(tab.region("Nodes")).to_contain_text("Missed the cache: input lr: 0.5 -> 0.25")


def test_artifacts_are_previewed_and_run_no_script(tab, engine):
    ports = [f"{name}:artifact" for name in ("photo", "plot", "page", "notes")]
    name = engine.single(SAVING, ports)
    page = tab.open(f"/runs/{engine.run(name).id}")
    tab.region("Artifacts").scroll_into_view_if_needed()

    expect(page.get_by_alt_text(f"{name}.photo")).to_have_js_property("naturalWidth", 1)
    expect(page.get_by_alt_text(f"{name}.plot")).to_have_js_property("naturalWidth", 7)
    expect(tab.region(f"{name}.page")).to_have_text("<script>top.hacked = 1</script>")
    expect(tab.region(f"{name}.notes")).to_contain_text("Download the file for the rest.")
    tab.assert_accessible()

    with page.expect_download() as download:
        page.get_by_role("link", name="Download notes.txt").click()
    assert download.value.suggested_filename == "notes.txt"
    assert download.value.path().stat().st_size == 500_000

    for file, media_type in (("page.html", "text/html"), ("plot.svg", "image/svg+xml")):
        link = page.get_by_role("link", name=f"Download {file}").get_attribute("href")
        with page.context.new_page() as opened:
            opened.goto(f"{engine.url}{link}&preview={media_type}")
            assert opened.evaluate("[window.hacked, window.origin]") == [None, "null"]


def test_a_run_outlives_its_flow_until_it_is_deleted(tab, engine, train):
    run = engine.run(train)
    engine.http("DELETE", f"/flows/{train}")
    page = tab.open(f"/runs/{run.id}")

    expect(page.get_by_text("flow deleted")).to_be_visible()
    expect(tab.button("Retry")).to_be_disabled()
    expect(tab.button("work ok")).to_be_visible()
    expect(tab.chart("loss")).to_be_visible()

    tab.button("Delete").click()
    tab.refusals.append(404)  # a refresh may cross the deletion
    tab.confirm("Delete")
    expect(page).to_have_url(f"{engine.url}/runs")
    tab.open(f"/runs/{run.id}")
    expect(page.get_by_role("alert")).to_contain_text("There is no run")


def test_a_curve_whose_source_run_is_gone_says_so(tab, engine, train):
    source, reusing = engine.run(train), engine.run(train)
    page = tab.open(f"/runs/{reusing.id}")
    expect(tab.figure("loss")).to_contain_text("20 points")

    engine.http("DELETE", f"/runs/{source.id}")
    page.reload()

    expect(tab.figure("loss")).to_contain_text(f"{source.id}, which recorded it, was deleted")
    expect(tab.region("Result")).to_contain_text("score")
