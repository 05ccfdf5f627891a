"""What one client may hold open, and how often it may guess."""

from contextlib import ExitStack, suppress

import pytest
from websockets.exceptions import InvalidStatus

from fluksio.sdk.client import ApiError, Client
from harness import cli, environment, eventually
from living import House, kind


def test_sockets_and_streams_are_counted_for_each_token_and_given_back(serve):
    engine = serve(env={"FLUKSIO_MAX_SOCKETS": "3"})
    other = Client(engine.url, engine.client.create_token("other")["token"])

    def another(held):
        with suppress(InvalidStatus):
            return held.enter_context(engine.socket())

    with ExitStack() as held:
        for opened in (engine.socket(), engine.socket(), engine.client.events()):
            held.enter_context(opened)
        with pytest.raises(InvalidStatus, match="429"), engine.socket():
            pass
        with pytest.raises(ApiError, match="FLUKSIO_MAX_SOCKETS"), engine.client.events():
            pass
        with other.events():
            assert engine.client.runs() == []

    with ExitStack() as held:
        for _ in range(3):
            eventually(lambda: another(held))


def test_guessing_a_token_or_a_webhook_s_secret_is_cut_off(serve):
    engine = serve(env={"FLUKSIO_MAX_FAILED_SIGN_INS": "3"})
    hooks = [kind("http", url, provides="x", url=url, secret="right") for url in ("one", "two")]
    home = House(engine, "home", hooks)

    def sign_in(token, **headers):
        return engine.http("POST", "/session", {"token": token}, headers)

    assert [sign_in(engine.token).status for _ in range(4)] == [200] * 4
    assert [sign_in("wrong").status for _ in range(4)] == [401, 401, 401, 429]
    assert 0 < int(sign_in(engine.token).headers["Retry-After"]) <= 61
    assert sign_in(engine.token, **{"X-Forwarded-For": "192.0.2.7"}).status == 200
    paths = ("one/a", "one/b", "one/c", "one/right", "two/right")
    assert [home.hook(path, {"x": 1})[0] for path in paths] == [404, 404, 404, 429, 200]
    assert engine.client.runs() == []


def test_a_limit_that_is_no_number_is_named(tmp_path):
    refused = cli("serve", "--port", "0", cwd=tmp_path, env=environment(FLUKSIO_MAX_NESTING="deep"))

    assert (
        refused.stderr
        == "error: FLUKSIO_MAX_NESTING: 'deep' is not a whole number from 1 to 200.\n"
    )
