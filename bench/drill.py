"""The fault drill: `python -m bench.drill [--embedded] [--runs N] [--faults N] [--seed N]`.

Runs are submitted while processes and servers are killed, frozen and restarted. Afterwards every
promise is checked against a ledger to which each execution has added a line.
"""

import argparse
import os
import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from bench import flows
from bench.api import Api
from bench.fleet import Fleet, Member, fleet
from bench.flows import Document, Node, port
from bench.measuring import BenchError, expect, poll
from bench.services import Service

LEASE_SECONDS = 4
MARK = "DRILL_MARK"
PENDING = ("queued", "running")
SOURCE = """
import time
import fluksio

def process(x):
    with open({ledger!r}, "a") as ledger:
        ledger.write(f"{{x}}\\n")
    for step in range(3):
        time.sleep(0.03)
        yield {{"curve": x + step}}
    return {{"y": x, "blob": fluksio.save_artifact(str(x).encode())}}
"""


class Drill:
    def __init__(self, running: Fleet, runs: int, faults: int, seed: int) -> None:
        self.fleet, self.runs, self.faults = running, runs, faults
        self.choose = random.Random(seed)
        self.ledger = running.folder / "ledger"
        self.inflicted: Counter[str] = Counter()
        self.first_final: dict[str, str] = {}
        self.apis = [web.api() for web in running.webs]

    def submit_all(self) -> list[str]:
        """Spread over the faults. A run counts as accepted once a 202 has come back."""
        accepted = []
        for x in range(self.runs):
            poll(partial(self.is_due, x), pause=0.02, waiting_for="a fault")
            accepted.append(
                poll(partial(self.try_submit, x), pause=0.05, waiting_for="a web process")
            )
        return accepted

    def is_due(self, x: int) -> bool:
        return self.inflicted.total() * self.runs >= x * (self.faults - 1)

    def try_submit(self, x: int) -> str | None:
        api = self.apis.pop(0)
        self.apis.append(api)
        try:
            body = {"params": {"x": x}, "idempotency_key": str(x)}
            accepted = str(api.send("POST", "/runs/flows/drill", body)["id"])
            if x % 20 == 0:
                self.note(api.get("/runs?limit=200"))
        except BenchError as error:
            if " answered " in str(error) and " answered 503" not in str(error):
                raise
            api.close()
            return None
        return accepted

    def note(self, rows: list[Document]) -> None:
        for row in rows:
            if row["status"] not in PENDING or row["id"] in self.first_final:
                first = self.first_final.setdefault(row["id"], row["status"])
                expect(f"status of {row['id']}, which had ended", row["status"], first)

    def inflict_all(self) -> None:
        targets: dict[str, Sequence[Member | Service]] = {"engine": self.fleet.webs}
        ways = ["killed"]
        if self.fleet.postgresql and self.fleet.redis:
            targets = {"executor": self.fleet.executors, "web process": self.fleet.webs}
            targets |= {"PostgreSQL": [self.fleet.postgresql], "Redis": [self.fleet.redis]}
            ways += ["frozen", "restarted"]
        # Dealt like cards, so that a short drill meets each kind of fault before any repeats.
        deck: list[tuple[str, str]] = []
        for _ in range(self.faults):
            deck = deck or self.choose.sample(
                all_faults := [(k, w) for k in targets for w in ways], len(all_faults)
            )
            kind, way = deck.pop()
            time.sleep(self.choose.uniform(0.2, 0.8))
            self.inflict(self.choose.choice(targets[kind]), way)
            self.inflicted[f"{kind} {way}"] += 1

    def inflict(self, target: Member | Service, way: str) -> None:
        send = target.signal if isinstance(target, Service) else target.process.send_signal
        if way == "frozen":
            send(signal.SIGSTOP)
            time.sleep(self.choose.choice([0.5, 2, LEASE_SECONDS + 3]))
            send(signal.SIGCONT)
            return
        if way == "restarted":
            # PostgreSQL answers SIGTERM by waiting for its clients to leave.
            gently = signal.SIGINT if isinstance(target, Service) else signal.SIGTERM
            target.process.send_signal(gently)
        elif isinstance(target, Service):
            target.kill()
        else:
            target.process.kill()
        target.process.wait(60)
        target.start()
        if isinstance(target, Member):
            target.await_start()

    def run(self) -> Counter[str]:
        provides = [port("curve", stream=True), port("y"), port("blob", "artifact")]
        node = Node("work", SOURCE.format(ledger=str(self.ledger)), "x", provides)
        flows.publish(self.apis[0], "drill", [node])
        with ThreadPoolExecutor(1) as threads:
            submitting = threads.submit(self.submit_all)
            try:
                self.inflict_all()
            except BaseException:
                self.runs = self.faults = 0
                raise
        accepted, api = submitting.result(), self.fleet.webs[0].api()
        poll(
            lambda: not any(api.get(f"/runs?status={s}&limit=1") for s in PENDING),
            pause=0.2,
            waiting_for="every run to end",
        )
        return self.check(api, accepted)

    def check(self, api: Api, accepted: list[str]) -> Counter[str]:
        rows = api.get(f"/runs?limit={2 * self.runs}&results=true")
        expect("runs", sorted(row["id"] for row in rows), sorted(accepted))
        self.note(rows)
        executions = Counter(map(int, self.ledger.read_text().split()))
        expect("runs that executed twice", [x for x, times in executions.items() if times > 1], [])
        for row in rows:
            if row["status"] == "ok":
                x, digest = row["params"]["x"], row["result"]["blob"]["digest"]
                points = [point["value"] for point in api.get(f"/runs/{row['id']}/metrics")]
                found = [
                    executions[x],
                    row["result"]["y"],
                    points,
                    api.exchange("GET", f"/artifacts/{digest}"),
                ]
                expect(f"record of {row['id']}", found, [1, x, [x, x + 1, x + 2], str(x).encode()])
        counts = Counter(row["status"] for row in rows)
        counts.update(
            f"error: {row['status_reason'][:100]}" for row in rows if row["status"] == "error"
        )
        return (
            Counter(accepted=len(accepted), executions=executions.total()) + counts + self.inflicted
        )


def left_behind(mark: str) -> list[int]:
    left = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            left += [process.pid] * (process.environ().get(MARK) == mark)
    return left


def drill(*, embedded: bool, runs: int, faults: int, seed: int) -> Counter[str]:
    executable, mark = Path(sys.executable).with_name("fluksio"), os.urandom(8).hex()
    variables = {MARK: mark, "FLUKSIO_LEASE": str(LEASE_SECONDS), "FLUKSIO_GRACE": "1"}
    webs, executors = (1, 0) if embedded else (2, 3)
    with fleet(executable, webs, executors, **variables) as running:
        counts = Drill(running, runs, faults, seed).run()
        # Stopped here and gently, so that the check below is on the engine's own tidying.
        for member in running.webs + running.executors:
            member.process.terminate()
        for member in running.webs + running.executors:
            expect("exit code", member.process.wait(60), 0)
            log = (member.folder / "log").read_text()
            if "Traceback" in log:
                raise BenchError(
                    f"A process logged a fault:\n{log[log.index('Traceback') :][:5000]}"
                )
        time.sleep(1)
        expect("processes left", left_behind(mark), [])
    return counts


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.drill", description=__doc__)
    parser.add_argument("--embedded", action="store_true", help="one `fluksio serve`, and kill -9")
    for name, default in (("runs", 2000), ("faults", 50), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N")
    try:
        counts = drill(**vars(parser.parse_args()))
    except BenchError as error:
        sys.exit(f"drill: {error}")
    print(*(f"{count:6} {name}" for name, count in counts.items()), sep="\n")
    print("No run was lost, changed its outcome or executed twice, and no process is left.")


if __name__ == "__main__":
    main()
