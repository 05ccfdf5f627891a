import csv

from browsing import HOSTILE, sweep
from playwright.sync_api import expect

from harness import GATED, eventually


def test_parameters_sort_as_numbers_and_show_as_typed(tab, engine, train):
    runs = sweep(engine, train, lr=[2, 10, 1e-5])
    engine.run(train, steps=5)
    page = tab.open(f"/runs?flow={train}")
    expect(tab.column("steps")).to_have_text(["5", "20", "20", "20"])

    page.get_by_label("Sweep", exact=True).select_option(runs[0]["group_id"])
    expect(tab.button("steps")).to_have_count(0)
    tab.button("lr").click()
    expect(tab.column("lr")).to_have_text(["10", "2", "1e-5"])
    tab.button("lr").click()
    page.reload()
    expect(tab.column("score")).to_have_text(["0.0002", "40", "200"])

    with page.expect_download() as download:
        page.get_by_role("link", name="Runs CSV").click()
    exported = csv.DictReader(download.value.path().read_text().splitlines())
    assert {row["id"] for row in exported} == {run.id for run in runs}

    page.get_by_label("Status").select_option("error")
    expect(page.get_by_text("No runs match")).to_be_visible()


def test_ticked_runs_are_drawn_retried_and_deleted(tab, engine, train):
    runs = sweep(engine, train, lr=[1, 2, 3, 4])
    page = tab.open(f"/runs?flow={train}")

    page.get_by_label(f"Select {runs[3].id[:8]}").click()
    page.get_by_label(f"Select {runs[1].id[:8]}").click(modifiers=["Shift"])
    expect(tab.figure("loss")).to_contain_text("60 points")
    assert set(tab.view["ids"].split(",")) == {run.id for run in runs[1:]}
    tab.assert_accessible()

    tab.button("Retry").click()
    expect(tab.column("Status")).to_have_text(["ok"] * 7)
    page.get_by_label("Select all").click()
    expect(tab.region("Selection")).to_contain_text("7 runs selected")
    tab.button("Delete").click()
    tab.confirm("Keep")
    assert len(engine.client.runs(train)) == 7
    tab.button("Delete").click()
    tab.refusals.append(404)  # a refresh may cross the deletion
    tab.confirm("Delete")
    expect(page.get_by_text("No runs match")).to_be_visible()
    assert engine.client.runs(train) == []


def test_new_runs_appear_and_a_page_of_them_is_cancelled(tab, engine, tmp_path):
    name = engine.single(GATED, inputs={"gate:str": str(tmp_path / "never")})
    page = tab.open(f"/runs?flow={name}")
    expect(page.get_by_text("No runs match")).to_be_visible()

    runs = engine.client.sweep(name, [{"seed": seed} for seed in range(52)], no_cache=True)
    tab.button("Next").click()
    expect(tab.column("seed")).to_have_text(["1", "0"])
    expect(tab.column("Status")).to_have_text(["running"] * 2)
    page.get_by_label("Select all").click()
    tab.button("Cancel").click()

    expect(tab.column("Status")).to_have_text(["cancelled"] * 2)
    assert len(engine.client.runs(name, status="cancelled")) == 2
    engine.http("POST", f"/runs/groups/{runs[0]['group_id']}/cancel")


def test_hostile_parameters_stay_text(tab, engine):
    name = engine.single("def process(tag): return {'n': 1}", ["n"], {"tag:str": ""})
    runs = sweep(engine, name, tag=[HOSTILE, "two\nlines", "-1"])

    tab.open(f"/compare?group={runs[0]['group_id']}")

    expect(tab.column("tag")).to_have_text(["-1", "two lines", HOSTILE])
    expect(tab.page.get_by_role("img", name="n against tag")).to_contain_text("<img src=x")


def test_a_dropped_socket_reconnects_and_fills_the_gap(tab, engine, train):
    sockets, outage = [], []

    def relay(socket):
        if outage:
            socket.close()
        else:
            sockets.append(socket)
            socket.connect_to_server()

    tab.page.route_web_socket("**/flows/ws*", relay)
    # Only the socket is to refresh the page, so the slow poll never comes due.
    tab.page.add_init_script(
        "const later = setTimeout; setTimeout = (call, ms) => ms >= 1e4 ? 0 : later(call, ms)"
    )
    page = tab.open(f"/runs?flow={train}")
    engine.run(train, lr=1)
    expect(tab.column("Status")).to_have_text(["ok"])

    outage.append(True)
    eventually(lambda: sockets)[-1].close()
    expect(page.get_by_text("Disconnected")).to_be_visible()
    engine.run(train, lr=2)
    outage.clear()

    expect(tab.column("lr")).to_have_text(["2", "1"])
    expect(page.get_by_text("Disconnected")).to_be_hidden()


def test_no_page_is_wider_than_a_phone(tab, engine, train):
    runs = sweep(engine, train, lr=[1, 2, 3])
    tab.page.set_viewport_size({"width": 360, "height": 740})
    landmarks = {
        "/runs": tab.button("Status"),
        f"/runs/{runs[0].id}": tab.chart("loss"),
        f"/compare?group={runs[0]['group_id']}": tab.chart("loss"),
        f"/runs/new?flow={train}": tab.button("Run"),
        "/settings": tab.button("Revoke admin"),
    }
    for path, landmark in landmarks.items():
        page = tab.open(path)
        expect(landmark).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
