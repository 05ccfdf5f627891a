"""Every route and socket, tried with no token and with each role.

A route that the table does not list fails the test, so that someone decides who may use it.
"""

import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from fluksio_core.engine import Engine
from fluksio_core.settings import Settings
from fluksio_web.api_tokens import ApiTokens
from fluksio_web.app import create_app

CALLERS = ("anyone", "viewer", "member", "admin")
# By the least role that gets in. `worker` is for a worker's token alone.
TABLE = {
    "anyone": """
        GET /
        POST /api/v1/session
        GET /api/v1/utils/health-check
        GET /assets/<name>
        GET /compare
        GET /dashboards
        GET /dashboards/<name>
        GET /diff
        GET /flows
        GET /flows/<name>
        GET /hooks/<flow>/<path:path>
        POST /hooks/<flow>/<path:path>
        PUT /hooks/<flow>/<path:path>
        GET /runs
        GET /runs/<name>
        GET /settings
        GET /sign-in
    """,
    "viewer": """
        GET /api/v1/artifacts/<digest>
        GET /api/v1/artifacts/<digest>/lineage
        GET /api/v1/dashboards
        GET /api/v1/dashboards/<name>
        GET /api/v1/dashboards/bindable-messages
        GET /api/v1/events
        GET /api/v1/flows
        GET /api/v1/flows/<name>
        GET /api/v1/flows/<name>/documents
        GET /api/v1/flows/<name>/inputs
        GET /api/v1/flows/<name>/nodes/<node>/source
        GET /api/v1/flows/<name>/settings
        GET /api/v1/flows/<name>/state
        GET /api/v1/flows/node-types
        SOCKET /api/v1/flows/ws
        GET /api/v1/health
        GET /api/v1/limits
        GET /api/v1/messages
        GET /api/v1/messages/<name>/history
        GET /api/v1/metrics
        GET /api/v1/openapi.json
        GET /api/v1/plugins
        GET /api/v1/query/assist
        GET /api/v1/query/count
        GET /api/v1/runs
        GET /api/v1/runs/<run>
        GET /api/v1/runs/<run>/checkpoints
        GET /api/v1/runs/<run>/diff/<other>
        GET /api/v1/runs/<run>/graph
        GET /api/v1/runs/<run>/images
        GET /api/v1/runs/<run>/images/<name>
        GET /api/v1/runs/<run>/metrics
        GET /api/v1/runs/<run>/provenance
        GET /api/v1/runs/<run>/series
        GET /api/v1/runs/<run>/usage
        GET /api/v1/runs/export/metrics
        POST /api/v1/runs/export/metrics
        GET /api/v1/runs/export/metrics/names
        POST /api/v1/runs/export/metrics/names
        GET /api/v1/runs/export/runs
        POST /api/v1/runs/export/runs
        GET /api/v1/runs/export/runs/names
        POST /api/v1/runs/export/runs/names
        GET /api/v1/runs/groups
        GET /api/v1/runs/metrics/names
        GET /api/v1/runs/overview
        GET /api/v1/runs/series/compare
        GET /api/v1/runs/series/curves
        GET /api/v1/runs/started
        GET /api/v1/runs/table
        GET /api/v1/runs/values
        GET /api/v1/searches
        GET /api/v1/searches/<search>
        GET /api/v1/searches/flows/<name>
        DELETE /api/v1/session
        GET /api/v1/session
        GET /api/v1/workers
    """,
    "member": """
        PUT /api/v1/artifacts
        POST /api/v1/code
        POST /api/v1/code/missing
        DELETE /api/v1/dashboards/<name>
        POST /api/v1/dashboards/<name>
        PUT /api/v1/dashboards/<name>
        POST /api/v1/dashboards/<name>/discard-draft
        POST /api/v1/dashboards/<name>/publish
        POST /api/v1/dashboards/from-flow/<name>
        DELETE /api/v1/flows/<name>
        PUT /api/v1/flows/<name>
        POST /api/v1/flows/<name>/discard-draft
        PUT /api/v1/flows/<name>/nodes/<node>/source
        POST /api/v1/flows/<name>/nodes/<node>/trigger
        POST /api/v1/flows/<name>/publish
        POST /api/v1/flows/<name>/start
        POST /api/v1/flows/<name>/stop
        POST /api/v1/flows/<name>/sync
        POST /api/v1/flows/<name>/validate
        POST /api/v1/messages/<name>
        POST /api/v1/query/annotate
        DELETE /api/v1/runs
        DELETE /api/v1/runs/<run>
        PATCH /api/v1/runs/<run>
        POST /api/v1/runs/<run>/cancel
        GET /api/v1/runs/<run>/code
        POST /api/v1/runs/<run>/reproduce
        POST /api/v1/runs/<run>/resume
        POST /api/v1/runs/<run>/retry
        POST /api/v1/runs/bulk
        POST /api/v1/runs/flows/<name>
        POST /api/v1/runs/flows/<name>/sweep
        POST /api/v1/runs/groups/<group>/cancel
        POST /api/v1/runs/groups/<group>/resume
        POST /api/v1/runs/groups/<group>/retry
        POST /api/v1/searches/<search>/cancel
        POST /api/v1/searches/flows/<name>
        GET /api/v1/secrets
        DELETE /api/v1/secrets/<name>
        PUT /api/v1/secrets/<name>
    """,
    "admin": """
        GET /api/v1/gc
        POST /api/v1/gc
        POST /api/v1/sign-in-links
        GET /api/v1/tokens
        POST /api/v1/tokens
        DELETE /api/v1/tokens/<name>
        GET /api/v1/workers/tokens
        POST /api/v1/workers/tokens
        DELETE /api/v1/workers/tokens/<name>
    """,
    "viewer or worker": """
        GET /api/v1/workers/runtime
    """,
    "worker": """
        GET /api/v1/workers/artifacts/<digest>
        PUT /api/v1/workers/artifacts/<digest>
        SOCKET /api/v1/workers/attach
    """,
}
ROUTES = {
    line.strip(): role for role, lines in TABLE.items() for line in lines.strip().splitlines()
}


@pytest.fixture(scope="module")
def tokens(engine):
    minted = {role: engine.client.create_token(f"a_{role}", role)["token"] for role in CALLERS[1:]}
    worker = engine.http("POST", "/workers/tokens", {"name": "box"}).json["token"]
    return {"anyone": "", "forged": "fx_forged", "worker": worker} | minted


def status_of(engine, route, token):
    method, path = route.split()
    path, host = re.sub(r"<[^>]+>", "none", path), urlsplit(engine.url).netloc
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    if method == "SOCKET":
        try:
            with connect(f"ws://{host}{path}", additional_headers=headers, proxy=None):
                return 101
        except InvalidStatus as refusal:
            return refusal.response.status_code
    with closing(HTTPConnection(host)) as connection:
        connection.request(method, path, None if method == "GET" else b"[]", headers)
        return connection.getresponse().status


def test_the_table_lists_every_route(tmp_path):
    with closing(Engine(Settings(tmp_path, executes="own"))) as engine:
        rules = create_app(engine, ApiTokens(engine.database)).url_map.iter_rules()
    routes = {
        f"{'SOCKET' if rule.websocket else method} {rule.rule}"
        for rule in rules
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }

    assert routes == ROUTES.keys()


@pytest.mark.parametrize("caller", [*CALLERS, "forged", "worker"])
def test_a_caller_gets_in_where_the_role_is_enough(engine, tokens, caller):
    rank = CALLERS.index(caller) if caller in CALLERS else 0

    def expected(role):
        if caller in role.split(" or ") or role.split()[0] in CALLERS[: rank + 1]:
            return "in"
        return 403 if rank and role != "worker" else 401

    statuses = {route: status_of(engine, route, tokens[caller]) for route in ROUTES}

    outcomes = {r: s if s in (401, 403, 429, 500) else "in" for r, s in statuses.items()}
    right = {route: expected(role) for route, role in ROUTES.items()}
    if caller == "worker":  # it reaches only the artifacts of a call that it was sent
        right |= {route: 403 for route in ROUTES if "/workers/artifacts" in route}
    assert outcomes == right
