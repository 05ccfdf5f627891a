"""`http`: a webhook. Any web process answers it, and posts what it receives."""

import hmac
from collections.abc import Iterator, Mapping
from typing import Any

from marshmallow import ValidationError, fields, validate

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid, NodeFailed, listing
from fluksio_core.flows.checker import settings_issues
from fluksio_core.flows.model import Flow, Issue, Node, replace_secrets
from fluksio_core.flows.schema import StrictSchema
from fluksio_core.interfaces import Outlet, Placement
from fluksio_core.runs.calls import ActiveRun, NodeCall
from fluksio_live.kinds.base import LiveKind, LiveSession, about, from_text, port_names

METHODS = ("POST", "PUT", "GET")


def _has_text(secret: str) -> None:
    if not secret.strip("/"):
        raise ValidationError("It is empty, so anyone could send. Give one.")


class WebhookSettings(StrictSchema):
    url = fields.String(
        load_default="/",
        validate=validate.Regexp(r"[\w./~-]*\Z", error="Give a path such as /in."),
        metadata=about("The path in /hooks/<flow>/<path>/<secret>."),
    )
    method = fields.String(load_default="POST", validate=validate.OneOf(METHODS))
    secret = fields.String(
        required=True,
        validate=_has_text,
        error_messages={"required": "A webhook takes no token, so it needs a secret."},
        metadata=about("The last part of the address. Whoever knows it can send.", secret=True),
    )


def _address(settings: Json) -> tuple[Any, str]:
    return settings.get("method", "POST"), str(settings.get("url", "")).strip("/")


class Receiver(LiveSession):
    def listen(self, node: Node, outlet: Outlet) -> None:
        self.settings(node)  # so that the node says if its stored secret will not do

    def execute(self, call: NodeCall, placement: Placement) -> Json:
        raise NodeFailed("A webhook sends only what it receives. Call its address.")


class Webhook(LiveKind):
    name = "http"
    title = "Webhook"
    description = "Sends what arrives at /hooks/<flow>/<path>/<secret>."
    settings = WebhookSettings()

    def check(self, flow: Flow, node: Node) -> Iterator[Issue]:
        if node.requires or not node.provides:
            text = f"Node '{node.id}' receives requests, so it has outputs and no inputs."
            yield Issue("bad_ports", text, node.id)
        hooks = (other for other in flow.nodes if other.type == self.name)
        first = next(n for n in hooks if _address(n.settings) == _address(node.settings))
        if first is not node:
            text = f"Nodes '{first.id}' and '{node.id}' have the same address. Change one `url`."
            yield Issue("duplicate_webhook", text, node.id)

    def open(self, run: ActiveRun) -> Receiver:
        return Receiver(run)


def answering(engine: Engine, flow: Flow, method: str, path: str) -> Node | None:
    """The node whose address and secret a request has."""
    for node in flow.nodes:
        its_method = node.type == Webhook.name and _address(node.settings)[0]
        if its_method != method or settings_issues(Webhook(), node):
            continue
        try:
            settings = replace_secrets(node.settings, engine.secrets.get)
            _has_text(settings["secret"])
        except (Invalid, ValidationError):
            continue
        expected = f"{_address(settings)[1]}/{settings['secret']}".strip("/")
        if hmac.compare_digest(*(t.encode(errors="replace") for t in (path.strip("/"), expected))):
            return node
    return None


def by_port(node: Node, given: Mapping[str, Any], *, as_text: bool) -> Json:
    """Senders add fields of their own, which are left out. A lone record takes the whole."""
    ports = [port for port in node.provides if port.port in given]
    if ports:
        return {p.port: from_text(p, given[p.port]) if as_text else given[p.port] for p in ports}
    if len(node.provides) == 1 and node.provides[0].dtype in ("json", "record"):
        return {node.provides[0].port: dict(given.items())}
    raise Invalid(
        f"The request has none of the webhook's fields: {listing(port_names(node.provides))}."
    )
