"""What takes its time says so."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

from harness import flow, node


@contextmanager
def slowly(tab, pattern):
    """Hold back the requests that the block causes, until the page shows that it waits."""
    sign, held = tab.page.get_by_role("progressbar", name="Please wait"), []
    expect(sign).to_be_hidden()
    holding = True
    tab.page.route(
        re.compile(pattern), lambda route: held.append(route) if holding else route.continue_()
    )
    with tab.page.expect_request(re.compile(pattern)):
        yield
    expect(sign).to_be_visible()
    holding = False
    for route in held:
        route.continue_()
    expect(sign).to_be_hidden()


def test_a_slow_filter_export_and_deletion_show(tab, engine, train):
    engine.run(train)
    page = tab.open(f"/runs?flow={train}")
    expect(tab.column("Status")).to_have_text(["ok"])

    with slowly(tab, "/runs/table.*where"):
        page.get_by_role("combobox", name="Filter").fill('status = "ok"')
        page.keyboard.press("Enter")
    with page.expect_download() as download, slowly(tab, "/runs/export"):
        page.get_by_role("link", name="Runs CSV").click()
    assert download.value.suggested_filename == "runs.csv"
    with slowly(tab, "/runs/bulk"):
        tab.button("Delete all").click()
        tab.confirm("Delete")

    assert engine.client.runs(train) == []


def test_slow_publishing_shows_above_its_dialog(tab, engine, name):
    engine.client.put_flow(flow(name, [node("work", "def process(): pass")]))
    tab.open(f"/flows/{name}")
    tab.button("Review and publish").click()
    expect(tab.button("Publish")).to_be_enabled()

    with slowly(tab, "/publish"):
        tab.button("Publish").click()

    expect(tab.button("Run")).to_be_visible()


def test_a_slow_collection_shows(tab):
    tab.open("/settings")
    expect(tab.button("Dry run")).to_be_enabled()

    with slowly(tab, "/gc"):
        tab.button("Dry run").click()

    expect(tab.region("Space")).to_contain_text("Can be freed")
