"""Nothing is open by default, errors have one shape, and no input is a server error."""

import copy
import hashlib
import re
import stat
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from fluksio_core.flows.schema import load_document
from harness import flow, node, stream

ODD = st.sampled_from(
    [
        *("", "\0", "\udc80", "a" * 5000, "NaN", "@run:", "@run:\0.x", "../..", "{0}%s"),
        *(-1, 2**63, 10**400, 1e308, float("nan"), float("inf"), True, None),
        *({"$secret": None}, {"$secret": "\0"}, {"digest": "sha256:" + "0" * 64, "size": -1}),
    ]
)
JSON = st.recursive(
    ODD | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)
WORK = node(
    "work", "def process(**inputs): yield {'y': 1}", ["x"], [stream("y")], resources={"gpus": 0}
)
INPUTS = {"x": 1, "data:artifact": None, "any:json": 0}


def operations(engine):
    paths = engine.http("GET", "/openapi.json").json["paths"]
    return [
        (method.upper(), path, operation)
        for path, item in paths.items()
        for method, operation in item.items()
        if method != "parameters"
    ]


def assert_answered(reply):
    assert reply.status < 500, reply.body
    if reply.status >= 400:
        assert list(reply.json) == ["detail"]
        assert isinstance(reply.json["detail"], str)


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer fx_wrong", "Basic {token}"])
def test_every_route_but_the_health_check_and_sign_in_needs_a_token(engine, authorization):
    headers = {"Authorization": authorization.format(token=engine.token)}
    answered = {}
    for method, path, _ in operations(engine):
        address = re.sub("{.*?}", "x", path).removeprefix("/api/v1")
        reply = engine.http(method, f"{address}?token={engine.token}", headers=headers)
        assert_answered(reply)
        answered[method, path] = reply.status
    assert len(answered) > 30
    opened = {route: status for route, status in answered.items() if status != 401}
    assert opened == {
        ("GET", "/api/v1/utils/health-check"): 200,
        ("POST", "/api/v1/session"): 422,
    }


@pytest.mark.parametrize("query", ["", "?token=", "?token=fx_wrong"])
def test_the_socket_needs_a_token(engine, query):
    with pytest.raises(InvalidStatus, match="401"):
        connect(f"ws{engine.url.removeprefix('http')}/api/v1/flows/ws{query}", proxy=None)


@pytest.mark.embedded
def test_a_token_is_stored_hashed_and_only_its_owner_reads_the_client_file(engine):
    database = b"".join(path.read_bytes() for path in engine.home.glob("fluksio.sqlite*"))
    assert hashlib.sha256(engine.token.encode()).hexdigest().encode() in database
    assert engine.token.encode() not in database
    assert stat.S_IMODE((engine.home / "client.json").stat().st_mode) == 0o600
    assert (engine.home / ".gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "message"),
    [
        ("GET", "/nowhere", None, 404, "There is no route"),
        ("PATCH", "/runs", None, 405, "not allowed"),
        ("GET", "/runs?limt=1", None, 422, "limt: Unknown field"),
        ("GET", "/runs?since=yesterday", None, 422, "since: Not a time"),
        ("GET", "/runs/a%00b", None, 400, "NUL"),
        ("POST", "/runs/flows/absent", None, 404, "There is no flow 'absent'"),
        ("POST", "/runs/flows/absent", b"{", 422, "not valid JSON"),
        ("POST", "/runs/flows/absent", b"\xff\xfe\xfd", 422, "not valid JSON"),
        ("POST", "/runs/flows/absent", b"[]", 422, "must be a JSON object"),
        ("POST", "/runs/flows/absent", b"[" * 100_000, 422, "nested more than"),
        ("POST", "/runs/flows/absent", bytes(33 << 20), 413, "over the limit"),
        ("PUT", "/secrets/" + "n" * 5000, b'{"value": "x"}', 422, "at most 128 characters"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, (str, int)) else "",
)
def test_every_error_has_one_shape(engine, method, path, body, status, message):
    reply = engine.http(method, path, body)
    assert_answered(reply)
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/json")
    assert message in reply.json["detail"]


@pytest.mark.parametrize(
    "odd",
    ["-1", "9" * 30, "nan", "é,,", "%", "0001-01-01T00:00+23:00", "a" * 5000],
    ids=lambda odd: odd[:8],
)
def test_no_address_is_a_server_error(engine, odd):
    run = engine.execute(engine.single(WORK["source"], [stream("y")]))
    for method, path, operation in operations(engine):
        if path.endswith("/events"):
            continue  # an endless answer
        path = path.removeprefix("/api/v1")
        assert_answered(engine.http(method, re.sub("{.*?}", quote(odd), path)))
        names = [parameter["name"] for parameter in operation.get("parameters", [])]
        usual = {"ids": run.id, "metric": "y"} if "metric" in names else {}
        for name in names:
            query = "&".join(
                f"{key}={value}" for key, value in (usual | {name: quote(odd)}).items()
            )
            assert_answered(engine.http(method, f"{re.sub('{.*?}', run.id, path)}?{query}"))


def spoil(data, body):
    """A copy of a good body with one value, at any depth, replaced by an odd one."""

    def places(value):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            if isinstance(item, (dict, list)):
                yield from places(item)

    body = copy.deepcopy(body)
    found = list(places(body))
    parent, key = found[data.draw(st.integers(0, len(found) - 1))]
    parent[key] = data.draw(JSON)
    return body


@settings(max_examples=200)
@given(st.data())
def test_no_document_is_a_server_error(engine, data):
    document = spoil(data, load_document("odd", flow("odd", [WORK], {"x": 1}, outputs=["y"])))
    assert_answered(engine.http("PUT", "/flows/odd", document))
    submitted = engine.http("POST", "/runs/flows/odd", {"draft": True})
    assert_answered(submitted)
    if submitted.status == 202:
        assert (
            "The engine failed" not in engine.client.run(submitted.json["id"], 30)["status_reason"]
        )


@pytest.fixture(scope="module")
def bodies(engine):
    engine.publish("target", [WORK], INPUTS)
    params = {"x": 2, "data": engine.client.upload(b"x"), "any": [1]}
    options = {"draft": False, "no_cache": True, "cause": "api", "idempotency_key": None}
    return [
        ("POST", "/runs/flows/target", {"params": params, "seed": 1, **options}),
        ("POST", "/runs/flows/target/sweep", {"runs": [{"params": params, "seed": 1}], **options}),
        ("POST", "/flows/target/publish", {"version": 1}),
        ("POST", "/flows/synced/sync", {"document": flow("synced", [WORK], INPUTS), "force": True}),
        ("PUT", "/secrets/odd", {"value": "x"}),
        ("POST", "/code", {"contents": ["eA=="]}),
        ("POST", "/code/missing", {"digests": ["ab"]}),
    ]


@settings(max_examples=300)
@given(st.data())
def test_no_body_is_a_server_error(engine, bodies, data):
    method, path, body = data.draw(st.sampled_from(bodies))
    assert_answered(engine.http(method, path, spoil(data, body)))
