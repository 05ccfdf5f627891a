"""How a live node is doing."""

import time
from dataclasses import dataclass

from fluksio_core.encoding import Json
from fluksio_core.runs.calls import NodeCall

KEPT_LOGS = 16_000
NOTICE_SECONDS = 600


@dataclass
class NodeState:
    running: bool = False
    error: str = ""
    traceback: str = ""
    logs: str = ""
    notice: str = ""
    waiting: str = ""
    noticed_at: float = 0.0
    executions: int = 0
    dropped: int = 0
    duration_ms: float = 0.0
    ts: float | None = None

    def count(self) -> None:
        self.executions += 1
        self.ts, self.error, self.traceback = time.time(), "", ""
        if self.ts - self.noticed_at > NOTICE_SECONDS:
            self.notice = ""

    def follow(self, call: NodeCall) -> None:
        self.count()
        self.running, self.duration_ms = False, call.duration_ms
        if call.status == "error":
            self.error, self.traceback = call.summary[:2000], call.error[-KEPT_LOGS:]

    def log(self, text: str) -> None:
        self.logs = (self.logs + text)[-KEPT_LOGS:]

    def shown(self) -> Json:
        status = "error" if self.error else "running" if self.running else "active"
        notice = self.waiting or self.notice
        told = {"status": status, "error": self.error or None, "notice": notice}
        plain = ("traceback", "logs", "executions", "dropped", "duration_ms", "ts")
        return told | {key: vars(self)[key] for key in plain}
