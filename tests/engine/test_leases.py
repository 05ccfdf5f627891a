"""The row is the truth: doubled messages and late results change nothing."""

import pytest
from sqlalchemy import update

from fluksio_core.engine import Engine
from fluksio_core.runs.submissions import Request
from fluksio_core.settings import Settings
from fluksio_core.store.tables import runs
from harness import GATED, PATIENCE, eventually, flow, node

TALLYING = """
    def process(path, number):
        with open(path, "a") as file:
            print(number, file=file)
"""


@pytest.fixture(params=["sqlite", "postgresql"])
def engines(request, tmp_path):
    """Two engines that share nothing but a database, as on two machines."""
    url = f"sqlite:///{tmp_path}/db"
    if request.param == "postgresql":
        url = request.getfixturevalue("new_postgresql")()
    with (
        Engine(Settings(tmp_path / "one", url, drain=0)) as one,
        Engine(Settings(tmp_path / "other", url, drain=0)) as other,
    ):
        yield one, other


def publish(engine, source, inputs):
    engine.catalog.save("f", flow("f", [node("work", source, list(inputs))], inputs))
    engine.catalog.publish("f", None)


def test_a_run_executes_once_however_often_it_is_delivered(engines, tmp_path):
    one, tally = engines[0], tmp_path / "tally"
    publish(one, TALLYING, {"path:str": str(tally), "number:int": 0})
    entries = [{"params": {"number": number}} for number in range(40)]
    ids = [row["id"] for row in one.submissions.sweep("f", entries, Request(no_cache=True))]
    for engine in engines * 2:
        engine.executor.wake(
            list(map(one.history.row, ids)), one.catalog.runnable("f", draft=False)
        )
    assert {one.control.wait(id, PATIENCE)["status"] for id in ids} == {"ok"}
    assert sorted(map(int, tally.read_text().split())) == list(range(40))


def start_gated(engine, gate):
    publish(engine, GATED, {"gate:str": str(gate)})
    run_id = engine.submissions.submit("f", Request(no_cache=True))["id"]
    eventually(lambda: engine.history.detail(engine.history.row(run_id))["nodes"])
    return run_id


def test_a_stale_lease_is_abandoned_and_a_late_result_changes_nothing(engines, tmp_path):
    one, other = engines
    run_id = start_gated(one, tmp_path / "gate")
    with one.database.write() as tx:
        tx.run(update(runs).values(executor="gone silent", lease_until=0))
    abandoned = other.history.detail(other.control.wait(run_id, PATIENCE))
    assert (abandoned["status"], abandoned["nodes"][0]["status"]) == ("abandoned", "cancelled")
    (tmp_path / "gate").touch()
    one.drain()
    assert other.history.detail(other.history.row(run_id)) == abandoned


def test_a_cancel_reaches_a_run_through_the_database_alone(engines, tmp_path):
    one, other = engines
    run_id = start_gated(one, tmp_path / "never")
    other.control.cancel(run_id)
    assert other.control.wait(run_id, PATIENCE)["status"] == "cancelled"
