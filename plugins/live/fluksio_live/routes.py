"""Messages, the state of live flows, and webhooks."""

from typing import Any

from flask import request
from marshmallow import fields

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import NotFound
from fluksio_core.flows.schema import StrictSchema
from fluksio_live.kinds import http
from fluksio_live.service import Live


class MessageSchema(StrictSchema):
    value = fields.Raw(required=True, allow_none=True)


class TriggerSchema(StrictSchema):
    values = fields.Dict(
        load_default=dict, metadata={"description": "By port, in place of the latest values."}
    )


def add_routes(blueprint: Any, engine: Engine, live: Live) -> None:
    def list_messages() -> Json:
        """The messages of every live flow, each with its last value."""
        messages = live.messages()
        return {"data": messages, "count": len(messages)}

    def post_message(body: Json, name: str) -> Json:
        """Publish a value. It is stored when this answers, and its consumers are woken."""
        return {"name": name, "value": live.post(name, body["value"])}

    def message_history(name: str) -> Json:
        """A message's last values, oldest first."""
        return {"name": name, "points": live.history(name)}

    def flow_state(name: str) -> Json:
        """Whether a flow is active, its last values, and how its nodes are doing."""
        return live.state(name)

    def start_flow(name: str) -> Json:
        """Activate a live flow that was stopped."""
        live.switch(name, True)
        return live.state(name)

    def stop_flow(name: str) -> Json:
        """Stop a live flow until it is started, even if it is published again."""
        live.switch(name, False)
        return live.state(name)

    def trigger_node(body: Json, name: str, node: str) -> Json:
        """Call a node of an active flow now."""
        live.trigger(name, node, body["values"])
        return {"message": f"Triggered '{name}.{node}'."}

    def webhook(flow: str, path: str) -> Json:
        standing = live.register.find(flow)
        node = standing and http.answering(engine, standing.wiring.flow, request.method, path)
        if not (standing and node):  # whether the secret alone was wrong is nobody's business
            raise NotFound("There is no such webhook. Check its method, address and secret.")
        live.running(flow)
        body = {} if request.method == "GET" else blueprint.read_body(request)
        values = http.by_port(node, body or request.args, as_text=not body)
        live.post_through(standing, node, values)
        return {"message": "Received."}

    blueprint.get("/messages")(list_messages)
    blueprint.post("/messages/<name>")(blueprint.arguments(MessageSchema)(post_message))
    blueprint.get("/messages/<name>/history")(message_history)
    blueprint.get("/flows/<name>/state")(flow_state)
    blueprint.post("/flows/<name>/start")(start_flow)
    blueprint.post("/flows/<name>/stop")(stop_flow)
    triggering = blueprint.arguments(TriggerSchema)(trigger_node)
    blueprint.post("/flows/<name>/nodes/<node>/trigger")(triggering)
    blueprint.webhooks.add_url_rule("/<flow>/<path:path>", view_func=webhook, methods=http.METHODS)
