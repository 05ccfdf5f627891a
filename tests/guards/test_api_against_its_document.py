"""Requests that schemathesis makes up from our OpenAPI document, valid and not, get no 500.

FUZZ_EXAMPLES sets how many each operation gets.
"""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness import node, stream
from living import House, formula

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "8"))
FIT = "import fluksio\ndef process(x, k):\n    yield {'loss': x}\n    return {'y': x}"
ENDLESS = ("GET /api/v1/events",)


@pytest.mark.timeout(25 * EXAMPLES)
def test_no_request_breaks_the_engine(serve):
    engine = serve(env={"FLUKSIO_MAX_FAILED_SIGN_INS": "1000000"})
    schema = schemathesis.openapi.from_dict(engine.http("GET", "/openapi.json").json)
    operations = [result.ok() for result in schema.get_all_operations()]
    operations = [operation for operation in operations if operation.label not in ENDLESS]
    assert len(operations) > 80
    failures = {}

    # Deleting comes last, so that the others find what they name.
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        real = furnish(engine)
        modes = [operation.as_strategy(mode) for mode in schemathesis.GenerationMode]

        @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
        @given(
            case=st.one_of(modes), named=st.sampled_from([True, True, False]), real=st.just(real)
        )
        def attempt(case, named, real):
            if named:
                case.path_parameters = {name: real.get(name, "x") for name in case.path_parameters}
                if "/messages/" in case.path:
                    case.path_parameters["name"] = "home.x"
            reply = case.call(engine.url, headers={"Authorization": f"Bearer {engine.token}"})
            if reply.status_code >= 500:
                failures[case.operation.label] = reply.request.url, reply.request.body

        attempt()

    assert failures == {}


def furnish(engine):
    """Something for each kind of path parameter to name."""
    if not engine.client.runs("fit", status="ok") or len(engine.client.flows()) < 2:
        engine.http("DELETE", "/flows/fit")
        fit = node("fit", FIT, ["x"], [stream("loss"), "y"], params={"k": 1})
        engine.client.sweep(engine.publish("fit", [fit], {"x": 1.0}), [{}])[0].wait()
        engine.http("POST", "/dashboards/fit", {})
        House(engine, "home", [formula("fit", ["x"], "y", "x")])
    (run,) = engine.client.runs("fit", 1, status="ok")
    digest = engine.client.upload(b"blob")["digest"]
    return {
        "name": "fit",
        "node": "fit",
        "run": run["id"],
        "group": run["group_id"] or "x",
        "digest": digest,
    }
