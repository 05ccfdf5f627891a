"""The four ways to an engine. Each call times one piece of work, and checks what it gave."""

import json
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from playwright.sync_api import Page

from bench.commands import run_command
from bench.engine import Engine, serving
from bench.measuring import PATIENCE_SECONDS, BenchError, Side, timed
from bench.work.reading import NEXT_FRAME
from fluksio.sdk.client import Client

SETTLED = """
(text) => !document.querySelector(".loading, [aria-busy=true]")
    && document.body?.textContent.includes(text)
"""


@dataclass
class Timings:
    """Seconds, by interface. One that does not offer the work has None."""

    work: str
    http: float | None = None
    client: float | None = None
    cli: float | None = None
    browser: float | None = None


@dataclass
class Bench:
    side: Side
    page: Page
    repeats: int = 3

    @contextmanager
    def serving(self, *flags: str) -> Iterator["Ways"]:
        with serving(self.side, *flags) as engine:
            yield Ways(self, engine)
            self.page.goto("about:blank")


class Ways:
    def __init__(self, bench: Bench, engine: Engine) -> None:
        self._bench, self.engine, self.api = bench, engine, engine.api
        self._url = f"http://127.0.0.1:{engine.api.port}"
        self.sdk = Client(self._url, engine.api.token)
        bench.page.request.post(f"{self._url}/api/v1/session", data={"token": engine.api.token})

    def time(
        self, work: Callable[[], Any], holds: Callable[[Any], object], *, once: bool = False
    ) -> float:
        def sample() -> float:
            seconds, outcome = timed(work)
            if not holds(outcome):
                raise BenchError(f"A wrong answer: {outcome!r:.600}")
            return seconds

        return statistics.median(sample() for _ in range(1 if once else self._bench.repeats))

    def http(self, path: str, holds: Callable[[Any], object]) -> float:
        """Until the last byte. `holds` gets JSON decoded, and CSV as it is."""
        return self.time(
            lambda: self.api.exchange("GET", path),
            lambda answer: holds(answer if "/export/" in path else json.loads(answer)),
        )

    def command(self, *words: str) -> str:
        return run_command(self._bench.side.executable, *words, cwd=self.engine.folder)

    def cli(self, *words: str, prints: str, once: bool = False) -> float:
        return self.time(lambda: self.command(*words), lambda text: prints in text, once=once)

    def browser(self, path: str, shows: str) -> float:
        """From navigation to the frame in which nothing is loading any more."""
        page = self._bench.page

        def sample() -> float:
            page.goto("about:blank")
            page.goto(self._url + path, wait_until="commit")
            page.wait_for_function(SETTLED, arg=shows, timeout=PATIENCE_SECONDS * 100)
            return float(page.evaluate(NEXT_FRAME)) / 1000

        seconds = statistics.median(sample() for _ in range(self._bench.repeats))
        page.goto("about:blank")
        return seconds

    def running(self, work: str, flow: str, holds: Callable[[Any], object], *flags: str) -> Timings:
        """A run to its end, with every node executed unless `flags` is just `--wait`."""
        fresh = not flags

        def by_http() -> Any:
            run = self.api.send("POST", f"/runs/flows/{flow}", {"no_cache": fresh})
            while run["status"] in ("queued", "running"):
                run = self.api.get(f"/runs/{run['id']}?wait=60")
            return run

        def ended_well(run: Any) -> bool:
            return run["status"] == "ok" and bool(holds(run))

        return Timings(
            work,
            http=self.time(by_http, ended_well),
            client=self.time(lambda: self.sdk.submit(flow, no_cache=fresh).wait().row, ended_well),
            cli=self.cli("run", flow, *flags or ("--wait", "--no-cache"), prints="ok"),
        )

    def showing(self, work: str, run: str, holds: Callable[[Any], object], text: str) -> Timings:
        return Timings(
            work,
            http=self.http(f"/runs/{run}", holds),
            client=self.time(lambda: self.sdk.run(run), holds),
            cli=self.cli("show", run, prints=run),
            browser=self.browser(f"/runs/{run}", text),
        )

    def newest(self) -> str:
        return str(self.sdk.runs(limit=1)[0]["id"])
