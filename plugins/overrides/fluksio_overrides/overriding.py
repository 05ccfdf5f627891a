"""Which settings a flow has, whether a value fits one, and the flow that a run then gets."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from marshmallow import Schema, ValidationError, fields

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid, listing
from fluksio_core.flows.checker import refuse_issues, settings_issues
from fluksio_core.flows.hiding import hidden, typed_secrets
from fluksio_core.flows.model import Flow, Node, replace_secrets, secret_names
from fluksio_core.flows.schema import explain
from fluksio_core.flows.values import mismatch

# A default of 0 or 1 often stands where fractions are meant too, so an int is only a "number".
BY_TYPE = {bool: "bool", int: "number", float: "float", str: "str", list: "list", dict: "record"}
BY_FIELD = {
    fields.Boolean: "bool",
    fields.Integer: "int",
    fields.Float: "float",
    fields.String: "str",
}


class Overrides:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        declared = {name: getattr(kind, "settings", None) for name, kind in engine.kinds.items()}
        self._schemas: dict[str, Schema] = {n: schema for n, schema in declared.items() if schema}

    def describe(self, flow: Flow) -> list[Json]:
        return [entry for node in flow.nodes for entry in self._offered(flow, node)]

    def _offered(self, flow: Flow, node: Node) -> Iterator[Json]:
        kind = self._engine.kinds.get(node.type)
        if getattr(kind, "live_only", False):  # no run has such a node
            return
        shown = hidden(kind, node.settings)
        for key in self._keys(node):
            if (name := f"{node.id}.{key}") not in flow.inputs:
                spec = {"name": name, "dtype": self._dtype(node, key), "item": None}
                yield {"spec": spec, "initial": shown.get(key)}

    def _fields(self, node: Node) -> dict[str, Any]:
        schema = self._schemas.get(node.type)
        return {f.data_key or name: f for name, f in schema.load_fields.items()} if schema else {}

    def _keys(self, node: Node) -> list[str]:
        return list(node.settings | self._fields(node))

    def _dtype(self, node: Node, key: str) -> str:
        present, field = node.settings.get(key), self._fields(node).get(key)
        named = isinstance(present, dict) and present.keys() == {"$secret"}
        if named or (field and field.metadata.get("secret")):
            return "secret"
        by_field = (dtype for kind, dtype in BY_FIELD.items() if isinstance(field, kind))
        return next(by_field, BY_TYPE.get(type(present), "json"))

    def check(self, flow: Flow, name: str, value: Any) -> None:
        node_id, _, key = name.partition(".")
        node = flow.by_id.get(node_id)
        if node is None:
            raise Invalid(
                f"Flow '{flow.name}' has no input '{name}', and no node '{node_id}' whose setting "
                f"it could be. Its nodes are: {listing(flow.by_id)}."
            )
        if key not in self._keys(node):
            raise Invalid(
                f"Node '{node_id}' of flow '{flow.name}' has no setting '{key}'. "
                f"Its settings are: {listing(self._keys(node))}."
            )
        if problem := self._problem(node, key, value):
            raise Invalid(f"Setting '{name}' of flow '{flow.name}' {problem}")

    def _problem(self, node: Node, key: str, value: Any) -> str | None:
        secrets = secret_names(value)
        if missing := secrets and set(secrets).difference(self._engine.secrets.names()):
            return f"names the secret '{min(missing)}', which is not set. Set it first."
        in_place_of_one = secret_names(node.settings.get(key)) and not secrets and value is not None
        if in_place_of_one or typed_secrets(self._engine.kinds.get(node.type), {key: value}):
            return (
                "holds a secret, and a run's parameters are kept in the open. "
                'Store it with `fluksio secrets set`, and give {"$secret": "<name>"}.'
            )
        if field := self._fields(node).get(key):
            # What ties it to other settings, which may be overridden too, is judged in `apply`.
            try:
                field.deserialize(replace_secrets(value, lambda name: name))
            except ValidationError as error:
                return f"is refused: {explain(error.messages)}"
            return None
        dtype = "json" if secrets or value is None else self._dtype(node, key)
        problem = mismatch("float" if dtype == "number" else dtype, None, value)
        return problem and f"{problem}."

    def apply(self, flow: Flow, params: Json) -> Flow:
        given: dict[str, Json] = defaultdict(dict)
        for name, value in params.items():
            node_id, dot, key = name.partition(".")
            if dot and name not in flow.inputs and node_id in flow.by_id:
                given[node_id][key] = value
        changed = flow.with_settings({n: _changes(flow.by_id[n], given[n]) for n in given})
        for node in (changed.by_id[node_id] for node_id in given):
            if kind := self._engine.kinds.get(node.type):
                refuse_issues(changed, settings_issues(kind, node) or [*kind.check(changed, node)])
        return changed


def _changes(node: Node, given: Json) -> Json:
    """A setting at its default is not passed, since the code may have a newer one. These are.

    So an override that equals the default must not share the cache key of a run without it. A
    mark tells them apart: the key sees it as a setting, and as a default it is never passed.
    """
    defaults = node.document["defaults"]
    marks = {
        f"{key} (overridden)": True
        for key, value in given.items()
        if key in defaults and encoding.canonical(value) == encoding.canonical(defaults[key])
    }
    others = {key: value for key, value in defaults.items() if key not in given}
    return {"params": node.settings | given | marks, "defaults": others | marks}
