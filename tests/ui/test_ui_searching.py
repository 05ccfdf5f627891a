"""A search is followed, stopped and started again on its sweep's page."""

import re

from playwright.sync_api import expect

from harness import PATIENCE

SOURCE = """
    import time
    def process(lr, optimizer, pause, layers):
        time.sleep(pause)
        return {"score": lr * layers}
"""
INPUTS = {"lr": 0.1, "optimizer:str": "sgd", "pause": 0.0}


def started(engine, **options):
    name = engine.single(SOURCE, ["score"], INPUTS, params={"layers": 2})
    space = {"lr": "log(1e-5,0.1)", "optimizer": ["adam", "a, b"]}
    return engine.client.search(name, space, maximize="score", trials=4, **options)["id"]


def test_the_card_shows_the_best_and_starts_another_search(tab, engine):
    first = engine.client.wait_search(started(engine), PATIENCE)
    page = tab.open(f"/compare?group={first['id']}")
    card = tab.region("Search")
    expect(card).to_contain_text("4 of 4")
    expect(card.get_by_role("link")).to_have_attribute("href", f"/runs/{first['best']['run']}")
    tab.assert_accessible()

    tab.button("Search again").click()
    tab.button("Override").click()
    page.get_by_label("work.layers", exact=True).fill("int(5, 1)")
    page.get_by_label("Trials").fill("3")
    tab.refusals.append(422)
    tab.button("Start search").click()
    expect(page.get_by_role("alert")).to_contain_text("LOW must be less than HIGH")
    tab.assert_accessible()
    page.get_by_label("work.layers", exact=True).fill("3, 5")
    tab.button("Start search").click()

    expect(card).to_contain_text("3 of 3")
    second = engine.client.get_search(tab.view["group"])
    assert repr(second["space"]) == repr(first["space"] | {"work.layers": {"choices": [3, 5]}})
    assert second["maximize"]


def test_searching_again_keeps_whole_floats_and_reads_words_as_choices(tab, engine):
    name = engine.single(SOURCE, ["score"], INPUTS, params={"layers": 2})
    space = {"lr": "uniform(1, 5)", "work.layers": [0.5, 1.0]}
    started = engine.client.search(name, space, maximize="score", trials=1)
    first = engine.client.wait_search(started["id"], PATIENCE)
    page = tab.open(f"/compare?group={first['id']}")

    tab.button("Search again").click()
    page.get_by_label("optimizer", exact=True).fill("sgd,adam")
    tab.button("Start search").click()

    expect(page).not_to_have_url(re.compile(first["id"]))
    space = engine.client.get_search(tab.view["group"])["space"]
    assert space.pop("optimizer") == {"choices": ["sgd", "adam"]}
    assert repr(space) == repr(first["space"])


def test_stop_ends_the_search(tab, engine):
    search = started(engine, params={"pause": 60})
    tab.open(f"/compare?group={search}")

    tab.button("Stop").click()
    tab.confirm("Stop")

    expect(tab.region("Search")).to_contain_text(re.compile(r"\d cancelled"))
    assert engine.client.get_search(search)["status"] == "cancelled"


def test_the_new_run_page_sweeps_a_setting_and_offers_a_search(tab, engine):
    name = engine.single(SOURCE, ["score"], INPUTS, params={"layers": 2})
    page = tab.open(f"/runs/new?flow={name}")
    expect(tab.button("Search")).to_be_visible()

    tab.button("Override").click()
    page.get_by_label("work.layers", exact=True).fill("0,05")
    expect(page.get_by_text("a comma inside a number")).to_be_visible()
    page.get_by_label("work.layers", exact=True).fill("2, 1.0, inf, 0.5")
    tab.button("Run sweep of 4").click()

    expect(page).to_have_url(re.compile("group="))
    runs = engine.client.runs(group=tab.view["group"])
    assert repr([run["params"]["work.layers"] for run in runs]) == "[0.5, inf, 1.0, 2]"
    tab.open(f"/runs/new?flow={name}&like={runs[0]['id']}")
    expect(page.get_by_label("work.layers", exact=True)).to_have_value("0.5")
