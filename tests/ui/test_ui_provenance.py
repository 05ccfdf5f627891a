import tarfile

from browsing import HOSTILE
from playwright.sync_api import expect

from harness import Served, node, write_files

SOURCE = """
import fluksio
def process(x):
    # {note}
    return {{"y": x * {factor}, "model": fluksio.save_artifact(b"weights {factor}", "model.bin")}}
"""
WRITER = """
from fluksio import Flow, node

@node(provides="y")
def write():
    with open("out.txt", "w") as file:
        return file.write("first")

flow = Flow(%r, nodes=[write])
"""


def version(engine, name, factor, note=""):
    work = node("fit", SOURCE.format(factor=factor, note=note), ["x"], ["y", "model:artifact"])
    return engine.run(engine.publish(name, [work], {"x": 2.0}))


def test_a_run_is_reproduced_and_its_code_and_lineage_are_at_hand(tab, engine, name):
    run = version(engine, name, 3)
    version(engine, name, 4)
    page, card = tab.open(f"/runs/{run.id}"), tab.region("Provenance")

    tab.button("Reproduce").click()

    expect(tab.region("Reproduced by").get_by_text("the same")).to_have_count(5)
    with page.expect_download() as download:
        card.get_by_role("link", name="Download the code").click()
    with tarfile.open(download.value.path()) as tar:
        assert b"x * 3" in tar.extractfile("nodes/fit.py").read()
    tab.button("Lineage of model").click()
    expect(tab.region("Made by").get_by_role("link")).to_have_count(2)
    tab.assert_accessible()
    tab.button("Close").click()
    card.get_by_role("link", name="Show the full report").click()
    expect(tab.region("Result")).to_contain_text("the same")


def test_reproducing_asks_before_a_changed_file_is_overwritten(tab, engine, name, tmp_path):
    write_files(tmp_path, {"flows.py": WRITER % name})
    engine.sync(tmp_path)
    run = engine.run(name)
    write_files(tmp_path, {"out.txt": "newer"})
    tab.refusals.append(409)
    page = tab.open(f"/runs/{run.id}")

    tab.button("Reproduce").click()

    expect(page.get_by_role("dialog")).to_contain_text("wrote out.txt")
    tab.confirm("Overwrite")
    expect(tab.region("Reproduced by")).to_contain_text("the same")
    assert (tmp_path / "out.txt").read_text() == "first"


def test_two_runs_code_is_shown_side_by_side(tab, engine, name):
    one, other = version(engine, name, 5), version(engine, name, 6, HOSTILE)
    page = tab.open(f"/compare?ids={one.id},{other.id}")

    page.get_by_role("link", name="Diff").click()

    expect(tab.region("Result").get_by_role("row", name="y 10 12")).to_be_visible()
    expect(tab.region("Code").get_by_role("deletion").last).to_contain_text("x * 5")
    expect(tab.region("Code").get_by_role("insertion").first).to_contain_text(HOSTILE)
    tab.assert_accessible()


def test_space_is_freed_only_after_a_dry_run(tab, engine):
    path = "/artifacts/" + engine.client.upload(b"unused")["digest"]
    page = tab.open("/settings")
    page.get_by_label("Unused, and saved").select_option("0")

    tab.button("Dry run").click()
    tab.button("Free 6 B").click()
    assert engine.http("GET", path).status == 200
    tab.confirm("Free")

    expect(tab.region("Space")).to_contain_text("Freed1 artifact, 6 B")
    assert engine.http("GET", path).status == 404


def test_without_the_plugin_the_run_page_offers_none_of_it(stranger, name, tmp_path):
    stranger.engine = engine = Served(tmp_path, "--disable", "provenance")
    stranger.refusals.append(404)
    try:
        stranger.sign_in(engine.token)
        with stranger.page.expect_response("**/provenance"):
            stranger.open(f"/runs/{version(engine, name, 1).id}")
        expect(stranger.region("Artifacts")).to_contain_text("model.bin")
        expect(stranger.region("Provenance")).to_have_count(0)
        expect(stranger.button("Lineage of model")).to_have_count(0)
        stranger.page.goto("about:blank")
    finally:
        engine.stop()
