"""Dashboards and the canvas when events are lost, and on an engine without live flows."""

import json

import pytest
from browsing import Tab
from dashboarding import chart, publish, readout_at_the_end, shows, widget
from playwright.sync_api import expect

from living import House, formula, kind

DOUBLE = formula("double", ["x:int"], "y:int", "2 * x")


class Line:
    """Stands between a page and the flow socket, and can lose what passes."""

    def __init__(self, page):
        self.open, self.losing = [], False
        page.route_web_socket("**/flows/ws?*of=live*", self._connect)

    def _connect(self, socket):
        def hear(message):
            if not self.losing:
                socket.send(message)
                self.open = [socket]

        socket.connect_to_server().on_message(hear)


@pytest.mark.parametrize("outage", ["gap", "close"])
def test_a_dashboard_catches_up_on_what_it_missed(tab, engine, name, outage):
    home, line = House(engine, name, [DOUBLE]), Line(tab.page)
    home.post(x=1)
    tiles = chart("curve", f"{name}.y"), widget("stat", "y", message=f"{name}.y")
    tab.open(publish(engine, name, *tiles))
    shows(tab, "y", "2")

    line.losing = True
    home.post(x=2)
    home.reaches(y=4)
    tab.page.wait_for_timeout(100)  # only now does the line get to see it
    line.losing, (socket,) = False, line.open
    socket.send(json.dumps({"type": "gap", "ts": 0})) if outage == "gap" else socket.close()

    shows(tab, "y", "4")
    expect(readout_at_the_end(tab, "curve")).to_contain_text("y4")
    home.post(x=2**62 + 1)
    shows(tab, "y", str(2**63 + 2))


def test_the_canvas_needs_no_event_to_catch_up(tab, engine, name):
    home, line = House(engine, name, [DOUBLE]), Line(tab.page)
    tab.open(f"/flows/{name}?node=double")
    home.post(x=1)
    expect(tab.region("Provides")).to_contain_text("y2")

    line.losing = True
    home.post(x=2)

    expect(tab.region("Provides")).to_contain_text("y4")


def test_without_the_plugin_pages_say_that_nothing_is_live(browser, serve):
    engine = serve("--disable", "live")
    House(engine, "home", [DOUBLE, kind("http", "hook", provides=["x:int"], secret="s")])
    tiles = chart("curve", "home.y"), widget("slider", "x", target="home.x")
    with browser.new_context() as context:
        tab = Tab(context.new_page(), engine)
        tab.sign_in(engine.token)

        page = tab.open(publish(engine, "home", *tiles))
        shows(tab, "curve", "home has not run yet.")
        shows(tab, "x", "Only a flow that is live takes messages.")
        expect(page.get_by_role("slider")).to_be_disabled()
        assert tab.complaints == []

        tab.refusals.append(404)
        tab.open("/flows/home")
        expect(tab.region("Issues")).to_contain_text("which no plugin provides")
        expect(tab.button("Stop")).to_have_count(0)
        assert tab.complaints == []


def test_the_top_bar_fits_a_phone(tab):
    tab.page.set_viewport_size({"width": 400, "height": 700})
    page = tab.open("/flows")

    last, pulse = page.get_by_role("link", name="Settings"), page.locator(".pulse")

    box = last.bounding_box()
    assert box["x"] + box["width"] <= pulse.bounding_box()["x"]
    assert page.evaluate("document.documentElement.scrollWidth") == 400
