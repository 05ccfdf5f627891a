"""PostgreSQL needs only a URL: the engine's own tests again, and what is peculiar to it."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import test_api_guards
import test_artifact_store
import test_concurrency
import test_flow_documents
import test_node_logs
import test_run_history
import test_series
import test_stopping

from harness import PATIENCE, Served, cli, eventually, printed, stream, values_of

# Tests and fixtures that are collected here too, and so meet the engine below.
AGAIN = {
    test_api_guards: ["bodies", "test_no_body_is", "test_no_address_is", "test_every_error"],
    test_artifact_store: ["reader", "test_a_parameter_that_names_nothing"],
    test_concurrency: ["test_many_clients"],
    test_flow_documents: ["test_a_draft_runs", "test_a_stale_version", "test_runs_outlive"],
    test_node_logs: ["test_subprocesses", "test_a_secret_is_masked"],
    test_run_history: ["divide", "test_"],
    test_series: ["counting", "test_odd_numbers", "test_a_long", "test_a_slow", "test_numbers_in"],
    test_stopping: ["test_a_cancel_that_races", "test_a_cancel_leaves"],
}
for module, beginnings in AGAIN.items():
    for beginning in beginnings:
        chosen = {name: item for name, item in vars(module).items() if name.startswith(beginning)}
        assert chosen, f"{module.__name__} has no {beginning}"
        globals().update(chosen)


@pytest.fixture(scope="module")
def url(new_postgresql):
    return new_postgresql()


@pytest.fixture(scope="module")
def engine(tmp_path_factory, url):
    served = Served(tmp_path_factory.mktemp("engine"), "--database", url)
    yield served
    served.stop()


def test_runs_are_rows_in_postgresql_with_seeds_of_64_bits(engine, url):
    flow, seeds = engine.single("def process(): pass"), [2**63 - 1, -(2**63), None]
    runs = engine.client.sweep(flow, [{"seed": seed} for seed in seeds])
    assert [run.wait(PATIENCE)["seed"] for run in runs] == seeds
    with psycopg.connect(url) as connection:
        rows = connection.execute(
            "SELECT seed, status FROM runs WHERE flow = %s ORDER BY seq", [flow]
        )
        assert rows.fetchall() == [(seed, "ok") for seed in seeds]
    assert not (engine.home / "fluksio.sqlite").exists()


def test_any_text_is_kept_in_values_and_series_names(engine):
    source = "def process(text): yield {'stats': {text: 1.0}}"
    flow = engine.single(source, [stream("stats:record")], {"text:str": ""})
    run = engine.execute(flow, text="a\0\udc80é")
    assert (run.result, values_of(run)) == ({"stats": {"a\0\udc80é": 1.0}}, [1.0])
    too_long = "".join(hashlib.sha256(bytes(index)).hexdigest() for index in range(100))
    assert "Shorten" in engine.execute(flow, text=too_long)["status_reason"]


def test_dropped_connections_lose_no_run(engine, url, tmp_path):
    flow = engine.single(test_concurrency.GATED, inputs={"gate:str": str(tmp_path / "gate")})
    run = engine.start(flow)
    printed(run, "waiting")
    with psycopg.connect(url) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    (tmp_path / "gate").touch()
    assert run.wait(PATIENCE).status == engine.execute(flow).status == "ok"


def test_an_absent_database_is_one_clear_message_without_the_password(new_postgresql, tmp_path):
    url = new_postgresql().replace("@", ":hunter2@").rpartition("/")[0] + "/absent"
    refused = cli("serve", "--port", "0", "--database", url, cwd=tmp_path)
    assert refused.stderr.startswith("error: The database")
    assert 'database "absent" does not exist' in refused.stderr
    assert "hunter2" not in refused.stderr


HOLD_INSERTS = """
ALTER TABLE runs SET (autovacuum_enabled = false);
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON runs INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION hold();
SELECT pg_advisory_lock(1);
"""


@pytest.mark.embedded
def test_the_planner_learns_of_a_sweep_that_was_unfinished_when_it_first_looked(
    serve, new_postgresql
):
    url = new_postgresql()
    engine = serve("--database", url)
    flow = engine.single("def process(): pass", device="absent")
    with ThreadPoolExecutor() as pool, psycopg.connect(url, autocommit=True) as connection:

        def known(what):
            query = f"SELECT {what} FROM pg_class WHERE relname = 'runs'"
            return connection.execute(query).fetchone()[0]

        connection.execute(HOLD_INSERTS)
        sweep = pool.submit(engine.client.sweep, flow, [{}] * 3000)
        eventually(lambda: known("pg_stat_get_analyze_count(oid)"))
        assert known("relpages > 32 AND reltuples = 0")

        connection.execute("SELECT pg_advisory_unlock(1)")
        assert len(sweep.result(PATIENCE)) == 3000
        eventually(lambda: known("reltuples") == 3000)
