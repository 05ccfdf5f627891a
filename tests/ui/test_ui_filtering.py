import csv

from browsing import HOSTILE, Tab, sweep
from playwright.sync_api import expect


def test_a_filter_is_completed_corrected_applied_and_exported(tab, engine, train):
    runs = sweep(engine, train, lr=[1, 2, 3])
    page = tab.open(f"/runs?flow={train}")
    field, options = page.get_by_role("combobox", name="Filter"), page.get_by_role("listbox")

    for typed, offered in (("lr", "param.lr"), (">", ">"), ("", "1")):
        field.press_sequentially(typed)
        expect(options.locator("code").first).to_have_text(offered)
        field.press("ArrowDown")
        field.press("Enter")
    expect(field).to_have_value("param.lr > 1 ")
    expect(options.get_by_role("option")).to_have_text(["and", "or"])
    tab.assert_accessible()

    field.fill('name != "😀" and metric.scor < 50')
    field.press("Enter")
    expect(page.locator("mark")).to_have_text("metric.scor")
    expect(page.get_by_text("Did you mean")).to_contain_text("metric.score")
    assert "where" not in tab.view

    field.fill("metric.score < 50")
    field.press("Enter")
    expect(tab.column("lr")).to_have_text(["2", "1"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Runs CSV").click()
    exported = csv.DictReader(download.value.path().read_text().splitlines())
    assert {row["id"] for row in exported} == {run.id for run in runs[:2]}

    tab.refusals.append(422)
    tab.open("/runs?where=seed%20%3D%20true")
    expect(page.locator("mark")).to_have_text("true")
    tab.button("Clear the filter").click()
    expect(tab.column("Status").first).to_have_text("ok")


def test_all_that_match_are_tagged_and_deleted_but_no_more_than_were_counted(tab, engine, train):
    runs = sweep(engine, train, lr=[1, 2, 3])
    other = engine.run(engine.single("def process(lr): pass", inputs={"lr": 5}))
    page = tab.open(f"/runs?flow={train}&where=param.lr%3D2%20or%20param.lr%3E2")
    tab.button("Tag all").click()
    page.get_by_label("Add").fill("late, big")
    page.get_by_label("Add").press("Enter")
    expect(tab.column("Name")).to_have_text(["biglate"] * 2)

    tab.button("Delete all").click()
    engine.run(train, lr=4)
    tab.refusals.append(409)
    tab.confirm("Delete 2 runs")
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    expect(tab.region("Matching runs")).to_contain_text("3 runs match")
    tab.button("Delete all").click()
    tab.confirm("Delete 3 runs")
    expect(page.get_by_text("No runs match")).to_be_visible()
    assert [run["id"] for run in engine.client.runs(train)] == [runs[0].id]
    assert other.refresh()["tags"] == []


def test_a_run_is_annotated_on_its_page_and_found_by_its_tag(tab, engine, train):
    run = engine.run(train)
    page = tab.open(f"/runs/{run.id}")
    tab.button("Edit the name, tags and note").click()
    for label, text in (("Name", HOSTILE), ("Tags", 'say "hi", b'), ("Note", f"{HOSTILE}\nmore")):
        page.get_by_label(label, exact=True).fill(text)
    run.annotate(add_tags=["meanwhile"])
    tab.button("Save").click()
    expect(tab.region("Notes").get_by_role("link")).to_have_text(["b", "meanwhile", 'say "hi"'])
    assert (run.refresh()["name"], run["note"]) == (HOSTILE, f"{HOSTILE}\nmore")

    page.get_by_role("link", name='say "hi"').click()
    expect(tab.column("Name")).to_contain_text([HOSTILE])


def test_sweeps_that_are_not_on_the_page_can_be_chosen(tab, engine, train):
    old = sweep(engine, train, lr=[1, 2])
    page = tab.open(f"/runs?flow={train}&status=error")
    expect(page.get_by_text("No runs match")).to_be_visible()
    page.get_by_label("Sweep", exact=True).select_option(old[0]["group_id"])
    page.get_by_label("Status").select_option("")
    expect(tab.column("lr")).to_have_text(["2", "1"])


def test_the_pages_work_without_the_plugin(browser, serve):
    engine = serve("--disable", "query")
    run = engine.run(engine.single("def process(): pass"))
    with browser.new_context() as context:
        tab = Tab(context.new_page(), engine)
        tab.refusals.append(404)
        tab.sign_in(engine.token)
        page = tab.open("/runs")
        expect(tab.column("Status")).to_have_text(["ok"])
        expect(page.get_by_role("combobox", name="Filter")).to_have_count(0)
        tab.open(f"/runs/{run.id}")
        expect(tab.region("Details")).to_be_visible()
        expect(tab.region("Notes")).to_have_count(0)
        assert tab.complaints == []
