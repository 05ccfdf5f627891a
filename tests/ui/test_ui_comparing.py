from browsing import sweep
from playwright.sync_api import expect

from harness import stream

SPIKE = """
def process():
    for step in range(1_000_000):
        yield {"loss": 50.0 if step == 500_000 else step % 7 / 7}
"""
DIVERGING = """
def process():
    for value in (1.0, 0.0, float("inf"), float("nan")):
        yield {"loss": value}
    return {"score": float("nan")}
"""
# Where across the canvas, from 0 to 1, its upper half has any ink.
INK_UP_HIGH = """(chart) => {
    const canvas = chart.querySelector("canvas"), {width, height} = canvas;
    const {data} = canvas.getContext("2d").getImageData(0, 0, width, height / 2);
    const columns = new Set();
    for (let at = 3; at < data.length; at += 4) if (data[at]) columns.add((at >> 2) % width);
    return [...columns].sort().map((column) => column / width);
}"""


def readout_at(tab, metric, share):
    chart = tab.chart(metric)
    chart.hover(position={"x": share * chart.bounding_box()["width"], "y": 100})
    return chart.get_by_role("status")


def test_the_whole_view_is_in_the_address(tab, engine, train):
    runs = sweep(engine, train, lr=[1, 3])
    page = tab.open(f"/runs?flow={train}")
    page.get_by_label("Select all").click()
    page.get_by_role("link", name="Compare", exact=True).click()
    expect(tab.column("lr")).to_have_text(["3", "1"])
    expect(readout_at(tab, "loss", 0.99)).to_have_text("step 19lr=10.05lr=30.017241")

    page.get_by_label("X axis").select_option("time")
    expect(tab.figure("loss")).to_contain_text("by seconds")
    page.get_by_label("X axis").select_option("seen")
    page.get_by_label("Smoothing").fill("0.5")
    page.get_by_label("Log Y").check()
    page.get_by_label(f"Show {runs[1].id[:8]}").uncheck()
    page.reload()

    expect(page.get_by_label("Log Y")).to_be_checked()
    expect(tab.figure("loss")).to_contain_text("20 points by seen")
    expect(readout_at(tab, "loss", 0.99)).to_have_text("seen 2000lr=10.052997(0.05)")


def test_a_sweep_is_filtered_along_an_axis_and_its_scatter_leads_to_runs(tab, engine, train):
    runs = sweep(engine, train, lr=[1, 2, 3])
    page = tab.open(f"/compare?group={runs[0]['group_id']}")
    legend = page.get_by_role("list", name="Legend").get_by_role("link")
    expect(legend).to_have_count(3)
    tab.assert_accessible()

    parallel = page.get_by_role("img", name="Parallel coordinates of lr")
    axis = 60 / parallel.bounding_box()["width"]
    tab.drag(parallel, (axis, 0.11), (axis, 0.7))
    expect(legend).to_have_text(["lr=3", "lr=2"])
    tab.button("Clear ranges").click()
    expect(legend).to_have_count(3)

    page.get_by_label("Result", exact=True).select_option("score")
    page.get_by_role("img", name="score against lr").locator("circle", has_text="lr=2").click()
    expect(page).to_have_url(f"{engine.url}/runs/{runs[1].id}")


def test_a_spike_in_a_million_points_shows_and_zooming_loads_detail(tab, engine):
    run = engine.run(engine.single(SPIKE, [stream("loss")]))
    page, figure, chart = tab.open(f"/runs/{run.id}"), tab.figure("loss"), tab.chart("loss")

    def spike():
        expect(figure).to_contain_text("1,000,000 points by step, reduced")
        expect(chart).to_contain_text("50")
        return chart.evaluate(INK_UP_HIGH)

    first = spike()
    assert 0.45 < min(first) <= max(first) < 0.55
    page.reload()
    assert spike() == first

    for _ in range(3):
        with page.expect_response("**/curves?*from=*"):
            tab.drag(chart, (first[0] - 0.04, 0.5), (first[0] + 0.04, 0.5))
        expect(figure).to_have_attribute("aria-busy", "false")
    expect(figure).not_to_contain_text("reduced")
    assert chart.evaluate(INK_UP_HIGH)

    chart.press("Escape")
    expect(figure).to_contain_text("1,000,000 points")


def test_values_that_are_not_finite_are_read_by_keyboard(tab, engine):
    run = engine.run(engine.single(DIVERGING, [stream("loss"), "score"]))
    tab.open(f"/runs/{run.id}?logy=1")
    chart = tab.chart("loss")

    expect(tab.region("Result")).to_contain_text("NaN")
    expect(chart).to_contain_text("3")
    chart.press("ArrowRight")
    expect(chart.get_by_role("status")).to_contain_text("Infinity")
    for _ in range(19):
        chart.press("ArrowRight")
    expect(chart.get_by_role("status")).to_contain_text("NaN")
