"""A role bounds what a token can do, and a browser's cookie is no wider than its token."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from harness import PATIENCE, Served, listening


class Browser:
    def __init__(self, engine, secret):
        self.engine = engine
        self.reply = engine.http("POST", "/session", {"token": secret}, {"Authorization": ""})
        self.cookie = self.reply.headers.get("Set-Cookie", "").partition(";")[0]

    def http(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.engine.http(
            method, path, body, {"Authorization": "", "Cookie": self.cookie} | headers
        )

    def socket(self, origin):
        address = f"ws{self.engine.url.removeprefix('http')}/api/v1/flows/ws"
        return listening(address, origin=origin, additional_headers={"Cookie": self.cookie})


def code_of(link):
    return re.search(r"/sign-in#(\S+)", link)[1]


def test_the_link_that_serve_prints_signs_in_and_is_no_token(engine):
    line = engine.process.stdout.readline()
    assert f"{engine.url}/sign-in#" in line and engine.token not in line
    browser = Browser(engine, code_of(line))
    assert browser.reply.json == browser.http("GET", "/session").json
    assert (browser.reply.json["name"], browser.reply.json["role"]) == ("admin", "admin")
    assert "HttpOnly" in (cookie := browser.reply.headers["Set-Cookie"])
    assert "SameSite=Strict" in cookie
    name, _, session = browser.cookie.partition("=")
    for secret in (code_of(line), session):
        assert (
            engine.http("GET", "/runs", None, {"Authorization": f"Bearer {secret}"}).status == 401
        )
    assert browser.http("GET", "/runs", Cookie=f"{name}={code_of(line)}").status == 401
    assert Browser(engine, session).reply.status == 401


def test_links_and_sessions_expire(engine):
    code = code_of(engine.cli("tokens", "link").stdout)
    browser = Browser(engine, code)
    assert browser.http("GET", "/runs").status == 200
    with closing(sqlite3.connect(engine.home / "fluksio.sqlite")) as database, database:
        database.execute("UPDATE passes SET expires_at = expires_at - 31 * 86400")
    assert "expired" in Browser(engine, code).reply.json["detail"]
    assert browser.http("GET", "/runs").status == 401


def test_a_cookie_changes_nothing_without_its_own_csrf_token(engine):
    browser, other = Browser(engine, engine.token), Browser(engine, engine.token)
    for wrong in ({}, {"X_CSRF_Token": other.reply.json["csrf"]}, {"X_CSRF_Token": "é"}):
        assert browser.http("PUT", "/secrets/key", {"value": "v"}, **wrong).status == 403
    assert engine.client.secrets() == []
    own = {"X_CSRF_Token": browser.reply.json["csrf"]}
    assert browser.http("PUT", "/secrets/key", {"value": "v"}, **own).status == 200
    assert browser.http("DELETE", "/session", **own).status == 200
    assert [one.http("GET", "/session").status for one in (browser, other)] == [401, 200]


@pytest.mark.parametrize("origin", [None, "null", "http://127.0.0.1:1", "http://["])
def test_another_origin_neither_listens_nor_signs_in(engine, origin):
    browser = Browser(engine, engine.token)
    with pytest.raises(InvalidStatus, match="403"), browser.socket(origin):
        pass
    if origin:
        assert (
            browser.http("POST", "/session", {"token": engine.token}, Origin=origin).status == 403
        )


def test_revoking_a_token_ends_its_sessions_links_and_sockets(engine):
    token = engine.cli("tokens", "create", "guest", "--role", "viewer").stdout.strip()
    listed = json.loads(engine.cli("tokens", "--json").stdout)[-1]
    assert listed == {"name": "guest", "role": "viewer", "created_at": listed["created_at"]}
    browser, code = Browser(engine, token), code_of(engine.client.sign_in_link("guest"))
    assert Browser(engine, code).reply.json["role"] == "viewer"
    assert browser.http("DELETE", "/runs/x", X_CSRF_Token=browser.reply.json["csrf"]).status == 403
    with browser.socket(engine.url) as socket:
        assert engine.cli("tokens", "revoke", "guest").returncode == 0
        with pytest.raises(ConnectionClosed):
            socket.recv(PATIENCE)
    assert browser.http("GET", "/runs").status == 401
    assert [Browser(engine, secret).reply.status for secret in (token, code)] == [401, 401]


def test_a_name_is_minted_once_and_the_last_admin_stays(serve):
    engine = serve()
    assert engine.http("POST", "/tokens", {"name": "admin", "role": "viewer"}).status == 409
    assert engine.http("POST", "/tokens", {"name": "a/b"}).status == 422
    assert engine.http("DELETE", "/tokens/admin").status == 409
    engine.client.create_token("next", "admin")
    assert engine.http("DELETE", "/tokens/admin").status == 200
    assert engine.http("GET", "/runs").status == 401


def test_a_session_lives_in_the_database_under_a_cookie_for_each_port(
    serve, new_postgresql, tmp_path_factory
):
    first = serve("--database", url := new_postgresql())
    second = Served(tmp_path_factory.mktemp("second"), "--database", url)
    try:
        browser = Browser(first, first.client.create_token("guest", "viewer")["token"])
        browser.engine, public = second, first.url.removeprefix("http://")
        assert browser.http("GET", "/session").status == 401
        assert browser.http("GET", "/session", Host=public).json["name"] == "guest"
        first.client.revoke_token("guest")
        assert browser.http("GET", "/session", Host=public).status == 401
    finally:
        second.stop()
