"""The shape of a flow document. Loading one fills in every default."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, post_load, validate

from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid, listing
from fluksio_core.flows.values import DTYPES
from fluksio_core.limits import MAX_NODES

_NAME = "[a-z0-9_]{1,128}"
_NAME_RULE = "{input!r} is not a name: use lower-case letters, digits and underscores."
is_name = validate.Regexp(rf"{_NAME}\Z", error=_NAME_RULE)
_is_message = validate.Regexp(rf"({_NAME}\.)?{_NAME}\Z", error=_NAME_RULE)
is_text = validate.Regexp(r"[^\x00\ud800-\udfff]*\Z", error="Holds a character that is not text.")
is_int64 = validate.Range(-(2**63), 2**63 - 1)


class Whole(fields.Integer):
    """An integer as it stands, never a rounded float or a parsed string."""

    def __init__(self, **options: Any) -> None:
        super().__init__(strict=True, **options)


class StrictSchema(Schema):
    """Answers an unknown field with the known ones."""

    def handle_error(self, error: ValidationError, data: Any, *, many: bool, **_: Any) -> None:
        if isinstance(error.messages, dict):
            for key, messages in error.messages.items():
                if messages == [self.error_messages["unknown"]]:
                    error.messages[key] = [f"Unknown field; use one of: {listing(self.fields)}."]


class PortSchema(StrictSchema):
    name = fields.String(required=True, validate=_is_message)
    port = fields.String(load_default="", validate=is_text)
    dtype = fields.String(load_default="float", validate=validate.OneOf(DTYPES))
    item = fields.String(load_default=None, validate=validate.OneOf(DTYPES))
    stream = fields.Boolean(load_default=False)
    interval = fields.Float(load_default=0.0, validate=validate.Range(min=0))
    trigger = fields.Boolean(load_default=True)

    @post_load
    def name_port(self, port: Json, **_: Any) -> Json:
        return port | {"port": port["port"] or port["name"].rpartition(".")[2]}


class InputSchema(StrictSchema):
    spec = fields.Nested(PortSchema, required=True)
    initial = fields.Raw(load_default=None)


class ResourcesSchema(StrictSchema):
    gpus = Whole(allow_none=True, validate=validate.Range(min=0))
    cpus = fields.Float(allow_none=True, validate=validate.Range(min=0))


class PickleSchema(StrictSchema):
    digest = fields.String(required=True, validate=validate.Regexp(r"[0-9a-f]{64}\Z"))
    python = fields.String(required=True)


class NodeSchema(StrictSchema):
    id = fields.String(required=True, validate=is_name)
    type = fields.String(load_default="python")
    title = fields.String(load_default="")
    params = fields.Dict(load_default=dict)
    requires = fields.List(fields.Nested(PortSchema), load_default=list)
    provides = fields.List(fields.Nested(PortSchema), load_default=list)
    timeout = fields.Float(load_default=None, validate=validate.Range(min=0))
    device = fields.String(load_default=None, validate=is_text)
    device_policy = fields.String(
        load_default="require", validate=validate.OneOf(("require", "prefer"))
    )
    cache = fields.Boolean(load_default=True)
    resources = fields.Nested(ResourcesSchema, load_default=None)
    source = fields.String(load_default=None, validate=is_text)
    bare = fields.Boolean(
        load_default=False, metadata={"description": "The node returns its one output as it is."}
    )
    defaults = fields.Dict(
        load_default=dict, metadata={"description": "The function's own default settings."}
    )
    pickle = fields.Nested(PickleSchema, load_default=None)


class OriginSchema(StrictSchema):
    """Where a flow that was declared in Python comes from. Folders are relative to `root`."""

    host = fields.String(required=True)
    root = fields.String(required=True, validate=is_text)
    folders = fields.List(fields.String(validate=is_text), required=True)
    import_path = fields.List(fields.String(validate=is_text), required=True)
    module = fields.String(required=True)
    snapshot = fields.String(required=True, validate=is_text)
    commit = fields.String(load_default="", validate=is_text)


class FlowSchema(StrictSchema):
    name = fields.String(validate=is_name)
    title = fields.String(load_default="")
    mode = fields.String(load_default="live", validate=validate.OneOf(("live", "batch")))
    version = Whole(load_default=None)
    inputs = fields.List(fields.Nested(InputSchema), load_default=list)
    outputs = fields.List(fields.String(validate=_is_message), load_default=list)
    nodes = fields.List(fields.Nested(NodeSchema), load_default=list)
    origin = fields.Nested(OriginSchema, load_default=None)
    edited = fields.Boolean(
        load_default=False, metadata={"description": "Changed by other means than `sync`."}
    )


_FLOW = FlowSchema()


def load_document(name: str, document: Any) -> Json:
    nodes = document.get("nodes") if isinstance(document, dict) else None
    if isinstance(nodes, list) and len(nodes) > MAX_NODES:
        raise Invalid(
            f"Flow '{name}' has {len(nodes)} nodes; the limit is {MAX_NODES} "
            "(FLUKSIO_MAX_FLOW_NODES). Split it."
        )
    try:
        is_name(name)
        loaded: Json = _FLOW.load(document)
    except ValidationError as error:
        raise Invalid(f"Flow '{name}' is not valid. {explain(error.messages)}") from None
    if loaded.setdefault("name", name) != name:
        raise Invalid(f"The document is named '{loaded['name']}', but was sent to flow '{name}'.")
    seen = set()
    for node in loaded["nodes"]:
        if node["id"] in seen:
            raise Invalid(
                f"Flow '{name}' has two nodes called '{node['id']}'. Give each its own id."
            )
        seen.add(node["id"])
    return loaded


def explain(messages: Any, most: int = 5) -> str:
    """Marshmallow's nested messages as sentences that start with the field's path."""

    def sentences(found: Any, path: str) -> list[str]:
        if not isinstance(found, dict):
            return [f"{path.lstrip('.')}: {text}" if path else str(text) for text in found]
        steps = {k: f"[{k}]" if isinstance(k, int) else f".{k}" for k in found} | {"_schema": ""}
        return [line for key in found for line in sentences(found[key], path + steps[key])]

    lines = sentences(messages, "")
    return " ".join(lines[:most]) + (f" ({len(lines) - most} more.)" if len(lines) > most else "")
