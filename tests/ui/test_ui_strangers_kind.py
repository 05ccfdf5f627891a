"""The kind `shell` of examples/plugins, which the UI knows only by its settings schema."""

import re

import pytest
from playwright.sync_api import expect

from example_plugins import installed_examples
from harness import Served

COMMAND = "echo one two three | wc -w"


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    installed = installed_examples(tmp_path_factory.getbasetemp())
    served = Served(tmp_path_factory.mktemp("engine"), env=installed)
    yield served
    served.stop()


def test_a_flow_is_made_with_it_on_the_canvas_and_runs(tab, engine, name):
    page = tab.open("/flows")
    tab.button("New flow").click()
    page.get_by_label("Name", exact=True).fill(name)
    tab.button("Create").click()
    tab.button("Add node").click()
    page.get_by_label("Id", exact=True).fill("count")
    page.get_by_label("Kind").select_option(label="Shell command")
    expect(page.get_by_role("dialog")).to_contain_text("what it prints is its output")
    tab.button("Add to draft").click()

    card = tab.region("Graph").get_by_role("button", name=re.compile(r"^count\b"))
    command = page.get_by_label("command", exact=True)
    expect(card).to_contain_text("1 issue")
    expect(command).to_have_accessible_description(re.compile("required"))
    command.fill(COMMAND)
    tab.button("Ports").click()
    tab.button("Add provided port").click()
    port = page.get_by_role("group", name="provided port 1")
    port.get_by_label("Message", exact=True).fill("words")
    tab.button("Save to draft").click()
    expect(card).not_to_contain_text("issue")
    tab.region("Node count").get_by_role("button", name="Settings").click()
    expect(command).to_have_accessible_description(re.compile("Each input is a variable"))

    tab.button("Run draft").click()
    tab.button("Run").click()
    expect(card).to_have_text(re.compile("ok.* words 3"))

    tab.button("Review and publish").click()
    tab.button("Publish").click()
    expect(tab.button("Run")).to_be_visible()
    (published,) = engine.client.flow_documents(name)["published"]["nodes"]
    assert (published["type"], published["params"]) == ("shell", {"command": COMMAND})
    assert engine.result(name) == {"words": 3}
