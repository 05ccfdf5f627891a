"""Redis and PostgreSQL go away, and nothing is lost or done twice."""

import signal

import pytest

from bench.drill import drill
from bench.services import PostgreSQL, Redis
from harness import GATED, eventually, is_alive, printed
from services import installed, program

TALLY = """
    def process(path, x):
        with open(path, "a") as tally:
            tally.write(f"{x}\\n")
"""


def tallied(web, tally, count):
    flow = web.single(TALLY, inputs={"path:str": str(tally), "x:int": 0})
    return web.client.sweep(flow, [{"params": {"x": x}} for x in range(count)], no_cache=True)


def each_once(runs, tally):
    assert {run.wait(60).status for run in runs} == {"ok"}
    assert sorted(map(int, tally.read_text().split())) == list(range(len(runs)))


@pytest.fixture
def redis(site):
    with installed():
        server = site.enter(Redis())
    site.store["FLUKSIO_BROKER"] = server.url()
    return server


@pytest.fixture
def database(site):
    with installed():
        server = site.enter(PostgreSQL("fsync=off"))
    site.store["FLUKSIO_DATABASE"] = server.url()
    return server


def test_runs_are_accepted_without_redis_and_start_when_it_is_back_empty(site, redis, tmp_path):
    web = site.web()
    site.executor("--max-runs", "1")
    holding = web.start(web.single(GATED, inputs={"gate:str": str(tmp_path / "gate")}))
    printed(holding, "waiting")
    before = tallied(web, tmp_path / "before", 30)
    eventually(lambda: web.http("GET", "/health").json["backlog"] == 30)

    redis.kill()
    meanwhile = tallied(web, tmp_path / "meanwhile", 5)
    assert web.http("GET", "/utils/health-check/").json == {"detail": "The broker does not answer."}
    assert 'fluksio_up{part="broker"} 0.0' in web.http("GET", "/metrics").body.decode()
    assert web.client.cancel(holding.id) and holding.wait(30).status == "cancelled"
    redis.start()

    each_once(before, tmp_path / "before")
    each_once(meanwhile, tmp_path / "meanwhile")
    assert web.http("GET", "/utils/health-check/").json is True


def test_a_lost_message_is_made_good_while_the_queue_stays_long(site, redis, tmp_path):
    web = site.web()
    (lost,) = tallied(web, tmp_path / "lost", 1)
    eventually(lambda: web.http("GET", "/health").json["backlog"] == 1)
    redis.kill()
    redis.start()
    slow = web.single("import time\ndef process(x):\n    time.sleep(0.2)", inputs={"x": 0})
    eventually(lambda: web.http("GET", "/health").json["backlog"] == 0)
    behind = web.client.sweep(slow, [{"params": {"x": x}} for x in range(300)])
    eventually(lambda: web.http("GET", "/health").json["backlog"] == 300)

    site.executor("--max-runs", "1")

    assert lost.wait(30).status == "ok" and behind[-1].refresh().status == "queued"


def test_a_call_on_a_worker_fails_rather_than_losing_points(site, redis, agent):
    web = site.web()
    site.executor()
    agent(engine=web).attached()
    source = """
        import time
        def process():
            print("started")
            for step in range(300):
                time.sleep(0.01)
                yield {"n": step}
    """
    run = web.start(web.single(source, [{"name": "n", "stream": True}], device="gpu"))
    printed(run, "started")

    redis.kill()
    eventually(lambda: not web.http("GET", "/health").json["broker"])
    redis.start()

    assert "worker went away mid-call" in run.wait(30)["status_reason"]
    points = run.metrics()
    assert [point["value"] for point in points] == list(range(len(points)))
    assert web.execute(web.single("def process(): pass", device="gpu")).status == "ok"


def test_dropped_database_connections_cost_nothing(site, database, tmp_path):
    web = site.web()
    site.executor()
    runs = tallied(web, tmp_path / "tally", 300)

    for run in runs[:200:20]:
        run.wait(60)
        database.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
        )

    each_once(runs, tmp_path / "tally")


def test_status_tells_of_a_database_that_does_not_answer(site, database):
    web = site.web()
    assert "No executor" in web.cli("status").stdout
    database.kill()
    try:
        status = web.cli("status")
    finally:
        database.start()

    assert status.returncode == 1 and "database" in status.stdout


def test_an_executor_that_cannot_renew_its_lease_stops_its_nodes(site, database):
    web = site.web()
    site.executor()
    source = "import os, time\ndef process():\n    print(os.getpid())\n    time.sleep(600)"
    run = web.start(web.single(source))
    pid = int(printed(run, "\n"))

    database.signal(signal.SIGSTOP)
    try:
        reply = web.http("GET", "/utils/health-check/")
        status = web.cli("status")
        eventually(lambda: not is_alive(pid), 15)
    finally:
        database.signal(signal.SIGCONT)

    assert (reply.status, reply.json) == (503, {"detail": "The database does not answer."})
    assert status.returncode == 1 and "database may be frozen" in status.stderr
    assert run.wait(30).status == "abandoned"


@pytest.mark.parametrize("embedded", [False, True], ids=["services", "embedded"])
def test_a_short_fault_drill_keeps_every_promise(embedded):
    for needed in () if embedded else ("postgres", "redis-server"):
        program(needed)
    faults = 4 if embedded else 12

    counts = drill(embedded=embedded, runs=120, faults=faults, seed=1)

    assert counts["accepted"] == counts["ok"] + counts["abandoned"] == 120, counts
    assert counts["ok"] > 60
