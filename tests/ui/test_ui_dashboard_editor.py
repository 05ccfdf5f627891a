"""Making and changing dashboards in the browser."""

from dashboarding import publish, shows, widget
from playwright.sync_api import expect


def note(title, *box):
    return widget("markdown", title, box, content=title)


def save(tab):
    tab.button("Save draft").click()
    expect(tab.page.get_by_text("draft saved")).to_be_visible()


def boxes(tab, name):
    save(tab)
    widgets = tab.engine.client.get_dashboard(name, draft=True)["widgets"]
    return {widget["id"]: tuple(widget["layout"]["lg"].values()) for widget in widgets}


def test_a_dashboard_is_made_published_and_deleted(tab, engine, train):
    engine.run(train, lr=1.0), engine.run(train, lr=2.0)
    page = tab.open("/dashboards")
    page.get_by_label("Title").fill("Büro 2")
    tab.button("Create").click()

    tab.button("Chart").click()
    page.get_by_label("Message 1", exact=True).fill(f"{train}.loss")
    page.get_by_label("Source").select_option("Runs")
    page.get_by_label("How many").fill("2")
    expect(tab.region("loss").locator("li")).to_have_text(["lr=2", "lr=1"])
    tab.button("Gauge").click()
    page.get_by_label("Message", exact=True).fill(f"{train}.score")
    page.get_by_label("Max").fill("-1")
    tab.refusals.append(422)
    tab.button("Publish").click()
    expect(page.get_by_role("alert")).to_contain_text("“score”, max: Must be above min")
    page.get_by_label("Max").fill("50")
    tab.button("Dropdown").click()
    page.get_by_label("Publishes to").fill("house.mode")
    page.get_by_label("Options").fill("eco\nWarm = 21.5")
    tab.assert_accessible()
    tab.button("Publish").click()

    expect(page.get_by_role("link", name="Edit")).to_be_visible()
    shows(tab, "score", "40")
    shows(tab, "mode", "No published flow has the message house.mode.")
    stored = engine.client.get_dashboard("buro_2")
    assert [widget["config"] for widget in stored["widgets"]] == [
        {"source": "runs", "runs": {"metric": f"{train}.loss", "flow": train, "latest": 2}},
        {"message": f"{train}.score", "min": 0, "max": 50},
        {"target": "house.mode", "options": [{"value": "eco"}, {"label": "Warm", "value": 21.5}]},
    ]
    tab.open("/dashboards")
    expect(page.get_by_role("link", name="Büro 2")).to_be_visible()
    tab.assert_accessible()
    tab.button("Delete buro_2").click()
    tab.confirm("Delete")
    expect(page.get_by_role("link", name="Büro 2")).to_have_count(0)


def test_the_editor_stores_no_value_that_was_not_entered(tab, engine, name):
    slider = widget("slider", "level", target="house.level", min=0.0, max=10.0)
    button = widget("button", "go", target="house.config", value={"share": 1.0})
    page = tab.open(publish(engine, name, slider, button) + "?edit=1")
    tab.button("Arrange level").press("Enter")
    page.get_by_label("Title", exact=True).fill("Level")
    most = page.get_by_label("Max")

    most.clear()
    most.press_sequentially("2,500")
    tab.button("Publish").click()

    expect(most).to_be_focused()
    tab.button("Arrange go").press("Enter")
    save(tab)
    level, go = (w["config"] for w in engine.client.get_dashboard(name, draft=True)["widgets"])
    assert (level["max"], repr(go["value"])) == (10, "{'share': 1.0}")


def test_widgets_are_moved_and_resized_and_others_make_room(tab, engine, name):
    page = tab.open(publish(engine, name, note("a", 0, 0, 4, 2), note("b", 4, 0, 4, 2)) + "?edit=1")
    first = tab.button("Arrange a")

    tab.drag(first, (0.5, 0.5), (1.5, 0.5))
    assert boxes(tab, name) == {"a": (4, 0, 4, 2), "b": (4, 2, 4, 2)}

    tab.drag(first, (0.97, 0.93), (4, 1.5))
    assert boxes(tab, name) == {"a": (4, 0, 8, 3), "b": (4, 3, 4, 2)}

    for key in ("ArrowDown", "ArrowDown", "ArrowLeft", "Shift+ArrowLeft", "Shift+ArrowUp"):
        first.press(key)
    assert boxes(tab, name) == {"a": (3, 2, 7, 2), "b": (4, 0, 4, 2)}

    first.press("Enter")
    expect(page.get_by_label("Title", exact=True)).to_be_focused()
    first.press("Delete")
    tab.button("Bring back a").click()
    first.press("Delete")
    assert list(boxes(tab, name)) == ["b"]
    assert len(engine.client.get_dashboard(name)["widgets"]) == 2
    tab.button("Discard").click()
    tab.confirm("Discard")
    expect(page.get_by_text("as published")).to_be_visible()
    expect(first).to_be_visible()
    assert not engine.client.get_dashboard(name)["has_draft"]


def test_widgets_keep_their_share_of_the_width_on_other_columns(tab, engine, name):
    page = tab.open(publish(engine, name, note("a", 0, 0, 8, 2), note("b", 8, 0, 4, 2)) + "?edit=1")

    for columns in ("1", "24"):
        page.get_by_label("Columns").select_option(columns)

    assert boxes(tab, name) == {"a": (0, 0, 16, 2), "b": (16, 0, 8, 2)}
    assert engine.client.get_dashboard(name, draft=True)["columns"] == 24


def test_a_stale_edit_is_a_conflict_that_loses_neither_side(tab, engine, name):
    page = tab.open(publish(engine, name, note("a", 0, 0, 4, 2)) + "?edit=1")
    title = page.get_by_label("Dashboard title")
    tab.refusals.append(409)

    def collide(mine, theirs):
        title.fill(mine)
        engine.client.put_dashboard({"name": name, "title": theirs})
        tab.button("Publish").click()
        expect(page.get_by_role("alert")).to_contain_text("Someone else changed this dashboard")
        expect(title).to_have_value(mine)
        assert engine.client.get_dashboard(name, draft=True)["title"] == theirs

    collide("mine", "theirs")
    tab.button("Load theirs").click()
    expect(title).to_have_value("theirs")
    collide("mine again", "theirs again")
    tab.button("Save mine over it").click()
    expect(page.get_by_text("draft saved")).to_be_visible()
    assert engine.client.get_dashboard(name, draft=True)["title"] == "mine again"


def test_an_edit_does_not_overwrite_another_dashboard_of_that_name(tab, engine, name):
    page = tab.open(publish(engine, name) + "?edit=1")
    page.get_by_label("Dashboard title").fill("mine")
    engine.http("DELETE", f"/dashboards/{name}")
    publish(engine, name, note("theirs", 0, 0, 4, 2))
    tab.refusals.append(409)

    tab.button("Publish").click()

    expect(page.get_by_role("alert")).to_contain_text("Someone else changed this dashboard")


def test_unsaved_edits_outlast_a_visit_to_another_page(tab, engine, name):
    page = tab.open(publish(engine, name) + "?edit=1")
    page.get_by_label("Dashboard title").fill("Unsaved")
    page.get_by_role("link", name="Runs", exact=True).click()

    page.go_back()

    expect(page.get_by_label("Dashboard title")).to_have_value("Unsaved")
    tab.button("Close").click()
    tab.confirm("Close")
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
