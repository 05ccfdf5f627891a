import re

from playwright.sync_api import expect

from harness import flow, node

ECHO = "def process(**inputs): return {'echo': repr(sorted(inputs.items()))}"
HUGE = 2**63 - 1


def test_the_form_submits_each_type_as_typed(tab, engine):
    inputs = {"lr": 0.1, "n:int": 1, "on:bool": False, "cfg:record": {}, "tag:str": "a"}
    name = engine.single(ECHO, ["echo:str"], inputs)
    page = tab.open(f"/runs?flow={name}")
    page.get_by_role("link", name="New run").click()

    typed = {"lr": "2", "n": str(HUGE), "cfg": '{"a": 1.0}', "tag": "x,y", "Seed": str(HUGE)}
    for label, text in typed.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("on", exact=True).check()
    page.get_by_label("No cache").check()
    tab.button("Run").click()

    echo = f"[('cfg', {{'a': 1.0}}), ('lr', 2.0), ('n', {HUGE}), ('on', True), ('tag', 'x,y')]"
    expect(tab.region("Result")).to_contain_text(echo)
    expect(tab.region("Parameters").get_by_text(str(HUGE))).to_have_count(2)
    (run,) = engine.client.runs(name)
    assert (run["seed"], run["no_cache"]) == (HUGE, True)

    page.get_by_role("link", name="Run with changes").click()
    expect(page.get_by_label("Seed")).to_have_value(str(HUGE))
    expect(page.get_by_label("tag", exact=True)).to_have_value("x,y")


def test_comma_lists_make_a_sweep_whose_size_shows_first(tab, engine, train):
    page = tab.open(f"/runs/new?flow={train}")
    page.get_by_label("lr").fill("0.1, 1e-5,3")
    page.get_by_label("Seed").fill("1,2")

    expect(page.get_by_text("= 6 runs")).to_be_visible()
    assert engine.client.runs(train) == []
    tab.button("Run sweep of 6").click()

    expect(tab.column("Status")).to_have_text(["ok"] * 6)
    expect(tab.figure("loss")).to_contain_text("120 points")
    submitted = {(run["params"]["lr"], run["seed"]) for run in engine.client.runs(train)}
    assert submitted == {(lr, seed) for lr in (0.1, 1e-5, 3) for seed in (1, 2)}


def test_errors_appear_at_their_field(tab, engine):
    name = engine.single(ECHO, ["echo:str"], {"n:int": None, "cfg:record": {}})
    page = tab.open(f"/runs/new?flow={name}")
    number, record = page.get_by_label("n", exact=True), page.get_by_label("cfg")

    tab.button("Run").click()
    expect(number).to_have_accessible_description("This input needs a value.")
    expect(number).to_be_focused()
    number.fill("1, 2.5")
    expect(number).to_have_accessible_description("“2.5” is not a whole number.")

    tab.refusals.append(422)
    number.fill("1")
    record.fill("[1]")
    tab.button("Run").click()
    expect(record).to_have_accessible_description(re.compile("takes a record"))
    tab.assert_accessible()
    assert engine.client.runs(name) == []


def test_use_draft_runs_the_working_copy_with_its_inputs(tab, engine):
    name = engine.single(ECHO, ["echo:str"], {"old": 1.5})
    draft = flow(name, [node("work", ECHO, ["fresh"], ["echo:str"])], {"fresh": 2.5})
    version = engine.client.get_flow(name)["definition"]["version"]
    engine.client.put_flow(draft | {"version": version})
    page = tab.open(f"/runs/new?flow={name}")

    page.get_by_label("Use draft").check()
    expect(page.get_by_label("fresh")).to_have_value("2.5")
    tab.button("Run").click()

    expect(tab.region("Result")).to_contain_text("[('fresh', 2.5)]")


def test_editing_a_default_keeps_its_whole_floats(tab, engine):
    name = engine.single(ECHO, ["echo:str"], {"cfg:record": {"share": 1.0, "trees": 5}})
    field = tab.open(f"/runs/new?flow={name}").get_by_label("cfg", exact=True)

    field.fill(field.input_value().replace("5", "7"))
    tab.button("Run").click()

    expect(tab.region("Result")).to_contain_text("{'share': 1.0, 'trees': 7}")


def test_a_rerun_keeps_whole_floats_and_takes_a_name_and_tags(tab, engine):
    name = engine.single(ECHO, ["echo:str"], {"cfg:record": {}}, params={"rate": 0})
    first = engine.run(name, **{"work.rate": 1.0, "cfg": {"a": 2.0, "b": 2}})
    page = tab.open(f"/runs/new?flow={name}&like={first.id}")

    expect(page.get_by_label("work.rate", exact=True)).to_have_value("1.0")
    page.get_by_label("Run name").fill("again")
    page.get_by_label("Run tags").fill("b, a,")
    tab.button("Run").click()

    expect(tab.region("Result")).to_contain_text("[('cfg', {'a': 2.0, 'b': 2}), ('rate', 1.0)]")
    again = engine.client.runs(name)[0]
    assert (again["name"], again["tags"]) == ("again", ["a", "b"])
