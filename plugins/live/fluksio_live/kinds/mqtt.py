"""`mqtt`: a node with outputs subscribes to a topic, and one with inputs publishes on it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from importlib.util import find_spec
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

from marshmallow import ValidationError, fields, validate, validates, validates_schema

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import NodeFailed, listing
from fluksio_core.flows.model import Flow, Issue, Node
from fluksio_core.flows.schema import StrictSchema, Whole, is_text
from fluksio_core.interfaces import Outlet, Placement
from fluksio_core.limits import MAX_MESSAGE
from fluksio_core.runs.calls import ActiveRun, NodeCall
from fluksio_live.kinds.base import LiveKind, LiveSession, about, from_text, port_names

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessage

PATIENCE = 5.0
is_given = [is_text, validate.Length(1, 4096)]


class MqttSettings(StrictSchema):
    host = fields.String(required=True, validate=is_given, metadata=about("The broker."))
    port = Whole(
        load_default=None,
        validate=validate.Range(1, 65535),
        metadata=about("1883, or 8883 with TLS."),
    )
    topic = fields.String(
        required=True, validate=is_given, metadata=about("A subscriber may use + and #.")
    )
    qos = Whole(load_default=1, validate=validate.OneOf((0, 1, 2)))
    retain = fields.Boolean(
        load_default=False, metadata=about("Have the broker keep the last value.")
    )
    tls = fields.Boolean(
        load_default=False, metadata=about("Encrypt, and check the broker's certificate.")
    )
    username = fields.String(load_default=None, validate=is_text)
    password = fields.String(
        load_default=None, validate=is_text, metadata=about("Viewers cannot read it.", secret=True)
    )

    @validates("host")
    def _check_host(self, value: str, **_: Any) -> None:
        try:
            value.encode("idna")  # as connecting does, on a thread that would die of it
        except UnicodeError:
            raise ValidationError("Not a host such as broker.local or 192.168.1.2.") from None

    @validates_schema
    def _check_login(self, settings: Json, **_: Any) -> None:
        if settings["password"] and not settings["username"]:
            raise ValidationError("A password is sent only with a username. Give one.", "username")


def _by_port(node: Node, payload: bytes | bytearray) -> Json:
    """One port takes the payload. Several, or one that a JSON object names, take its fields."""
    if len(payload) > MAX_MESSAGE:
        raise ValueError(f"it is over the limit of {MAX_MESSAGE >> 20} MiB")
    text, (first, *others) = payload.decode(), node.provides
    value = json.loads(text) if others else from_text(first, text)
    if not others and (not isinstance(value, dict) or first.dtype in ("json", "record", "series")):
        return {first.port: value}
    if not isinstance(value, dict) or not value.keys() & set(port_names(node.provides)):
        raise ValueError(f"it is no JSON object with one of: {listing(port_names(node.provides))}")
    return {port: value[port] for port in port_names(node.provides) if port in value}


class Connection:
    """One node's client. paho connects, and reconnects, on a thread of its own."""

    def __init__(self, node: Node, settings: Json, outlet: Outlet) -> None:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        self._node, self._settings, self._outlet = node, settings, outlet
        port = settings["port"] or (8883 if settings["tls"] else 1883)
        self._broker = f"The broker at {settings['host']}:{port}"
        self._up = Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_connect_fail = client.on_disconnect = self._lost
        client.on_message = self._receive
        client.reconnect_delay_set(1, 10)
        client.max_queued_messages_set(100)
        if settings["username"]:
            client.username_pw_set(settings["username"], settings["password"])
        if settings["tls"]:
            client.tls_set()
        self._refusal = ""
        client.connect_async(settings["host"], port)
        client.loop_start()

    def _connected(self, client: Any, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._refusal = f"{self._broker} refused us: {reason}." if reason.is_failure else ""
        self._outlet.report(self._refusal)
        if not reason.is_failure:
            self._up.set()
            if self._node.provides:
                client.subscribe(self._settings["topic"], self._settings["qos"])

    def _subscribed(self, client: Any, data: Any, id: int, reasons: Any, properties: Any) -> None:
        if reasons[0].is_failure:
            self._outlet.report(f"{self._broker} refused the subscription: {reasons[0]}.")

    def _lost(self, *details: Any) -> None:
        self._up.clear()
        self._outlet.report(self._refusal or f"{self._broker} cannot be reached. Trying again.")

    def _receive(self, client: Any, data: Any, message: MQTTMessage) -> None:
        try:
            self._outlet.send(_by_port(self._node, message.payload))
        except (ValueError, RecursionError) as error:
            self._outlet.report(f"A message on {self._settings['topic']} was left out: {error}.")

    def publish(self, inputs: Json) -> None:
        value = inputs if len(inputs) > 1 else next(iter(inputs.values()))
        payload = value if isinstance(value, str) else encoding.dump(value)
        if not self._up.wait(PATIENCE):
            raise NodeFailed(
                self._refusal or f"{self._broker} cannot be reached. Nothing was sent."
            )
        topic, qos, retain = (self._settings[key] for key in ("topic", "qos", "retain"))
        try:
            sent = self._client.publish(topic, payload, qos, retain)
            sent.wait_for_publish(PATIENCE)
            confirmed = sent.is_published()
        except (ValueError, RuntimeError) as error:
            raise NodeFailed(f"The value could not be published: {error}") from None
        if not confirmed:
            raise NodeFailed(f"{self._broker} did not confirm the value.")

    def close(self) -> None:
        self._client.disconnect()
        # Not here, since it waits out an attempt to connect.
        Thread(target=self._client.loop_stop, daemon=True).start()


class Connections(LiveSession):
    def __init__(self, run: ActiveRun) -> None:
        super().__init__(run)
        self._open: dict[str, Connection] = {}

    def listen(self, node: Node, outlet: Outlet) -> None:
        self._open[node.id] = Connection(node, self.settings(node), outlet)

    def execute(self, call: NodeCall, placement: Placement) -> Json:
        if call.node.provides:
            raise NodeFailed("A subscriber sends only what it receives. Publish on its topic.")
        self._open[call.node.id].publish(call.inputs)
        return {}

    def close(self) -> None:
        for connection in self._open.values():
            connection.close()


class Mqtt(LiveKind):
    name = "mqtt"
    title = "MQTT"
    description = "With outputs it subscribes to a topic; with inputs it publishes on one."
    settings = MqttSettings()

    def check(self, flow: Flow, node: Node) -> Iterator[Issue]:
        levels = str(node.settings["topic"]).split("/")
        wild = [(at, level) for at, level in enumerate(levels, 1) if {"+", "#"} & set(level)]
        if not find_spec("paho"):
            text = "needs paho-mqtt. Install fluksio-core[mqtt]."
        elif bool(node.requires) == bool(node.provides):
            text = "subscribes with outputs or publishes with inputs. Give it one or the other."
        elif wild and node.requires:
            text = "publishes, so its topic can hold neither + nor #."
        elif any(level != "+" and (at, level) != (len(levels), "#") for at, level in wild):
            text = "has a bad topic: + stands for a whole level, and # for the last ones."
        else:
            return
        yield Issue("bad_mqtt", f"Node '{node.id}' {text}", node.id)

    def open(self, run: ActiveRun) -> Connections:
        return Connections(run)
