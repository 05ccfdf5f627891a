"""Short ways to make dashboards, and to read them in a tab."""

from playwright.sync_api import expect


def widget(kind, title, box=None, **config):
    placed = {"layout": {"lg": dict(zip("xywh", box, strict=True))}} if box else {}
    return {"id": title, "type": kind, "title": title, "config": config} | placed


def chart(title, *messages, box=None):
    return widget("chart", title, box, series=[{"message": message} for message in messages])


def publish(engine, name, *widgets):
    """Returns the dashboard's path."""
    engine.client.put_dashboard({"name": name, "widgets": widgets})
    engine.client.publish_dashboard(name)
    return f"/dashboards/{name}"


def legend(tab, title):
    return tab.region(title).get_by_role("listitem")


def shows(tab, title, text):
    expect(tab.region(title).get_by_text(text, exact=True)).to_be_visible()


def readout_at_the_end(tab, title):
    """What a chart says under a pointer at its right edge."""
    plot = tab.region(title).get_by_role("application")
    plot.hover(position={"x": plot.bounding_box()["width"] - 10, "y": 30})
    return plot.get_by_role("status")
