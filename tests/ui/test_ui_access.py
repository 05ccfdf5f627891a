import re

from playwright.sync_api import expect


def test_the_link_signs_in_and_leaves_no_code_behind(stranger, engine):
    page = stranger.open(engine.http("POST", "/sign-in-links").json["path"])

    expect(page.get_by_text("No runs yet")).to_be_visible()
    assert page.url == f"{engine.url}/runs"
    assert page.evaluate("document.cookie") == ""
    stranger.assert_accessible()

    stranger.refusals.append(401)
    stranger.button("Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_bad_link_says_how_to_get_another(stranger):
    stranger.refusals.append(401)
    page = stranger.open("/sign-in#stale")

    expect(page.get_by_label("Token")).to_have_accessible_description(re.compile("new link"))
    stranger.assert_accessible()


def test_a_viewer_opens_a_shared_link_and_can_change_nothing(stranger, engine, train):
    token = engine.http("POST", "/tokens", {"name": "guest", "role": "viewer"}).json["token"]
    run = engine.run(train)
    stranger.refusals.append(401)

    page = stranger.open(f"/runs/{run.id}")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")

    expect(stranger.chart("loss")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Retry|Delete|Cancel"))).to_have_count(0)
    page.get_by_role("link", name="Settings").click()
    expect(stranger.region("Workers")).to_contain_text("None is attached")
    expect(page.get_by_role("textbox")).to_have_count(0)
    stranger.open("/runs/new")
    expect(page.get_by_text("A viewer cannot start runs")).to_be_visible()

    engine.http("DELETE", "/tokens/guest")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_an_admin_manages_tokens_and_secrets_and_sees_workers(tab, engine, agent):
    agent()
    page, tokens, secrets = tab.open("/settings"), tab.region("Tokens"), tab.region("Secrets")

    tokens.get_by_label("Name").fill("ada")
    tokens.get_by_label("Role").select_option("viewer")
    tokens.get_by_role("button", name="Create token").click()
    as_ada = {"Authorization": f"Bearer {tokens.get_by_role('code').inner_text()}"}
    assert engine.http("GET", "/session", headers=as_ada).json["role"] == "viewer"

    secrets.get_by_label("Name").fill("hub")
    secrets.get_by_label("Value").fill("hunter2")
    tab.button("Set secret").click()
    expect(secrets.get_by_role("listitem")).to_contain_text("hub")
    expect(secrets.get_by_label("Value")).to_be_empty()
    expect(tab.region("Workers").get_by_role("listitem")).to_contain_text("gpu")
    tab.assert_accessible()

    tab.button("Revoke ada").click()
    tab.confirm("Revoke")
    tab.button("Delete hub").click()
    tab.confirm("Delete")
    expect(page.get_by_role("button", name=re.compile("ada|hub"))).to_have_count(0)
    assert engine.http("GET", "/session", headers=as_ada).status == 401
    assert engine.http("GET", "/secrets").json["data"] == []


def test_the_chosen_theme_outlasts_a_reload(tab):
    page = tab.open("/")
    tab.button("Switch to the dark theme").click()
    page.reload()

    expect(page.locator("html")).to_have_css("color-scheme", "dark")
