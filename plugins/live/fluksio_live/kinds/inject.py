"""`inject`: sends a value on a schedule."""

import math
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from marshmallow import ValidationError, fields, validate, validates, validates_schema

from fluksio_core.encoding import Json
from fluksio_core.flows.model import Flow, Issue, Node, secret_names
from fluksio_core.flows.schema import StrictSchema
from fluksio_core.flows.values import mismatch
from fluksio_core.interfaces import Outlet, Placement
from fluksio_core.runs.calls import ActiveRun, NodeCall
from fluksio_live.kinds.base import LiveKind, LiveSession, about
from fluksio_live.timers import Timers

SHORTEST, LONGEST = 0.001, 10 * 366 * 86400


def next_moment(settings: Json, since: float, after: float) -> float | None:
    """Intervals count from `since`, so that a restart does not put them off."""
    if interval := settings["interval"]:
        moment: float = since + (math.floor((after - since) / interval) + 1) * interval
        return moment if moment > after else moment + interval
    if not settings["cron"]:
        return None
    from cronsim import CronSim

    # cronsim minds daylight saving only with five fields, so the seconds are added here.
    start = datetime.fromtimestamp(after - 60, ZoneInfo(settings["timezone"]))
    seconds = sorted(CronSim(settings["cron"], start).seconds)
    minutes = CronSim(" ".join(settings["cron"].split()[-5:]), start)
    moments = (minute.timestamp() + second for minute in minutes for second in seconds)
    return next((due for due in moments if due > after), None)


class InjectSettings(StrictSchema):
    payload = fields.Raw(load_default=None, metadata=about("What is sent. Without it, the time."))
    interval = fields.Float(
        load_default=0.0,
        validate=validate.Range(0, LONGEST),
        metadata=about("Seconds between sends."),
    )
    cron = fields.String(load_default="", metadata=about("A schedule such as */5 * * * *."))
    timezone = fields.String(load_default="UTC", metadata=about("For cron, such as Europe/Berlin."))
    at_start = fields.Boolean(load_default=False, metadata=about("Also send when activated."))

    @validates("timezone")
    def _check_timezone(self, value: str, **_: Any) -> None:
        try:
            ZoneInfo(value)
        except (KeyError, ValueError, OSError):
            raise ValidationError("Not a time zone such as Europe/Berlin.") from None

    @validates_schema
    def _check_schedule(self, settings: Json, **_: Any) -> None:
        if settings["interval"] and settings["cron"]:
            raise ValidationError("Give `interval` or `cron`, not both.")
        if 0 < settings["interval"] < SHORTEST:
            raise ValidationError(f"The shortest is {SHORTEST} seconds.", "interval")
        if settings["cron"]:
            from cronsim import CronSimError

            try:
                due = next_moment(settings, 0, time.time())
            except (CronSimError, ValueError) as error:
                raise ValidationError(
                    f"{error}. Give five fields, such as 0 3 * * *.", "cron"
                ) from None
            if due is None:
                raise ValidationError("That moment never comes.", "cron")


def _values(node: Node, settings: Json) -> Json:
    now, payload = time.time(), settings["payload"]
    if payload is not None:
        return {port.port: payload for port in node.provides}
    return {port.port: int(now) if port.dtype == "int" else now for port in node.provides}


class Schedules(LiveSession):
    def __init__(self, run: ActiveRun) -> None:
        super().__init__(run)
        self._timers = Timers()

    def execute(self, call: NodeCall, placement: Placement) -> Json:
        return _values(call.node, self.settings(call.node))

    def listen(self, node: Node, outlet: Outlet) -> None:
        settings = self.settings(node)

        def plan(after: float) -> None:
            if due := next_moment(settings, outlet.since, after):
                self._timers.at(due, partial(fire, due))

        def fire(due: float) -> None:
            plan(max(due, time.time()))  # moments that were slept through are not made up for
            outlet.send(_values(node, settings))

        if settings["at_start"]:
            outlet.send(_values(node, settings))
        plan(time.time())

    def close(self) -> None:
        self._timers.close()


class Inject(LiveKind):
    name = "inject"
    title = "Schedule"
    description = "Sends a value at an interval, on a cron schedule, or when it is triggered."
    settings = InjectSettings()

    def check(self, flow: Flow, node: Node) -> Iterator[Issue]:
        if not node.provides:
            yield Issue(
                "no_ports", f"Node '{node.id}' has nowhere to send. Give it an output.", node.id
            )
        if secret_names(node.settings.get("payload")):
            text = f"Node '{node.id}' would send a secret as a message, which viewers can read."
            yield Issue("secret_in_params", text, node.id)
            return
        values = _values(node, {"payload": node.settings.get("payload")})
        for port in node.provides:
            if problem := mismatch(port.dtype, port.item, values[port.port]):
                text = f"Node '{node.id}' sends its payload on '{port.port}', which {problem}."
                yield Issue("bad_payload", text, node.id, port.name)

    def open(self, run: ActiveRun) -> Schedules:
        return Schedules(run)
