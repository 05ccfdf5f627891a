"""Events as they happen: on the flow socket, or as lines of JSON for clients with plain HTTP."""

import json
import time
from collections import ChainMap
from collections.abc import Iterator
from itertools import islice
from typing import Any

from flask import Response, request
from marshmallow import ValidationError, fields, validate
from webargs.fields import DelimitedList

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema, explain
from fluksio_web.access import admission
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.feed import Feed, one_by_one
from fluksio_web.replies import dump_for_client, strict_json

BATCH = 2000
HEARTBEAT = 2.0
TICK = 0.25
"""How soon a listener notices that the engine has closed."""


class EventFilterSchema(StrictSchema):
    flow = fields.String()
    runs = DelimitedList(fields.String())
    types = DelimitedList(fields.String())
    names = DelimitedList(fields.String())
    of = fields.String(validate=validate.OneOf(["runs", "live"]))


class SubscribeSchema(StrictSchema):
    type = fields.String(validate=validate.OneOf(["subscribe"]))
    flow = fields.String()
    runs = fields.List(fields.String())


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    @blueprint.get("/events")
    @blueprint.lasting()
    @blueprint.arguments(EventFilterSchema, location="query")
    def stream_events(query: Json) -> Response:
        """Lines that each hold a list of events, with values in batches. The first is empty."""
        dump = dump_for_client()
        admitted = admission()

        def lines() -> Iterator[str]:
            feed = Feed(engine.transport)
            feed.narrow(**query)
            with feed:
                yield "[]\n"
                due = time.monotonic() + HEARTBEAT
                while not engine.closed and admitted():
                    if (events := feed.take(TICK)) or time.monotonic() > due:
                        yield dump(events) + "\n"
                        due = time.monotonic() + HEARTBEAT

        return Response(lines(), content_type="application/x-ndjson")

    @blueprint.socket("/flows/ws")
    def flow_socket(connection: Any) -> None:
        """The flow socket."""
        feed = Feed(engine.transport)
        flow, of = request.args.get("flow", ""), request.args.get("of", "")
        runs, types, names = (
            request.args.get(key, "").replace(",", " ").split()
            for key in ("runs", "types", "names")
        )
        feed.narrow(flow, runs, types, of, names)
        with feed:
            parts = [] if runs or of == "runs" else engine.hook.web_snapshot(flow=flow)
            values = {n: last for n, last in ChainMap(*parts).items() if n in names or not names}
            connection.send(strict_json({"type": "snapshot", "ts": time.time(), "values": values}))
            closing, admitted = False, admission()
            while connection.connected and not closing and admitted():
                closing = engine.closed  # one more turn, for the ends of the runs that it stopped
                events = feed.take(0 if closing else TICK)
                while (message := connection.receive(0)) is not None:
                    connection.send(strict_json(_subscribe(feed, message) | {"ts": time.time()}))
                singles = one_by_one(events)
                while batch := list(islice(singles, BATCH)):
                    whole = {"type": "batch", "ts": batch[-1]["ts"], "events": batch}
                    connection.send(strict_json(whole if batch[1:] else batch[0]))


def _subscribe(feed: Feed, message: str | bytes) -> Json:
    try:
        wanted = SubscribeSchema().load(json.loads(message))
    except ValidationError as error:
        return {"type": "error", "detail": explain(error.messages)}
    except (ValueError, RecursionError):
        return {"type": "error", "detail": 'Send JSON, such as {"type": "subscribe", "runs": []}.'}
    feed.narrow(wanted.get("flow", ""), wanted.get("runs", ()))
    return {**wanted, "type": "subscribed"}
