"""What a worker may send. Nothing else gets past its own connection."""

import re
from typing import Any

from marshmallow import EXCLUDE, Schema, ValidationError, fields, validate

from fluksio_core.encoding import Json
from fluksio_core.flows.schema import Whole, explain, is_text
from fluksio_core.runtime import runner

is_label = validate.Regexp(r"[\w.:@+-]{1,100}\Z", error="Use letters, digits and _ . : @ + - only.")
CHANNEL = re.compile(r"[0-9a-f]{16}/\d{1,18}")
NUMBER_OR_NONE = (int, type(None))
FROM_AGENT: dict[str, dict[str, Any]] = {
    "beat": {},
    "draining": {},
    "log": {"channel": str, "data": bytes},
    "tape": {"channel": str, "data": bytes},
    "frame": {"channel": str, "frame": dict},
}
FROM_RUNNER: dict[str, dict[str, Any]] = {
    "loaded": {},
    "importing": {"name": str},
    "process": {"pid": int},
    "moved": {},
    "answer": {},
    "lacks": {"digests": list},
    "save": {"path": str, "reference": dict},
    "load": {"path": str, "digest": str},
    "done": {"tidy": bool, "reports": dict},
    "again": {"tidy": bool, "reports": dict, "stale": bool},
    "exit": {"code": NUMBER_OR_NONE},
}


class Malformed(Exception):
    pass


class Unsupported(Exception):
    """A worker that speaks another version, or describes itself in a way that cannot work."""


class HelloSchema(Schema):
    agent = fields.String(required=True, validate=is_label)
    name = fields.String(required=True, validate=validate.And(validate.Length(max=100), is_text))
    labels = fields.List(
        fields.String(validate=is_label), required=True, validate=validate.Length(max=100)
    )
    max_parallel = Whole(required=True, validate=validate.Range(1, 4096))
    python = fields.String(required=True, validate=is_label)
    cpus = Whole(required=True)
    gpus = fields.List(
        fields.String(validate=[is_text, validate.Length(1, 100)]),
        required=True,
        validate=validate.Length(max=1024),
    )
    ram_mb = Whole(required=True)
    folder = fields.String(required=True, validate=[is_text, validate.Length(1, 1000)])
    scratch = fields.String(required=True, validate=[is_text, validate.Length(1, 1000)])


def _decode(message: Any) -> Json:
    try:
        return runner.decode(message)
    except (TypeError, ValueError, RecursionError):
        raise Malformed("it sent something that is not a frame") from None


def _check(frame: Json, shapes: dict[str, dict[str, Any]]) -> None:
    shape = shapes.get(frame["op"]) if isinstance(frame.get("op"), str) else None
    if shape is None or not all(isinstance(frame.get(k, ...), kind) for k, kind in shape.items()):
        raise Malformed(f"it sent a malformed frame ({frame.get('op')!r:.40})")


def read_hello(message: Any) -> Json:
    try:
        hello = _decode(message)
    except Malformed:
        hello = {}
    if hello.get("protocol") != runner.PROTOCOL:
        raise Unsupported(
            f"This engine speaks worker protocol {runner.PROTOCOL}, and the worker "
            f"{hello.get('protocol', 'another')!s:.20}. Install both from the same version."
        )
    try:
        loaded: Json = HelloSchema().load(hello, unknown=EXCLUDE)
    except ValidationError as error:
        raise Unsupported(
            f"The worker's options are not valid. {explain(error.messages)}"
        ) from None
    return loaded


def read_frame(message: Any) -> Json:
    frame = _decode(message)
    _check(frame, FROM_AGENT)
    if "channel" in FROM_AGENT[frame["op"]] and not CHANNEL.fullmatch(frame["channel"]):
        raise Malformed("it named a channel that cannot exist")
    if frame["op"] == "frame":
        _check(frame["frame"], FROM_RUNNER)
    return frame
