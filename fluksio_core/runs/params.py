"""Turns what a caller supplied into a run's full parameters and its seed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.encoding import Json, storable
from fluksio_core.errors import Invalid, NotFound, listing
from fluksio_core.flows.model import Flow, Port
from fluksio_core.flows.values import (
    DIGEST,
    REFERENCES,
    is_reference,
    mismatch,
    reference_to,
    unspelled,
)
from fluksio_core.runs.leaves import leaves

if TYPE_CHECKING:
    from fluksio_core.engine import Engine


def resolve_params(
    engine: Engine, flow: Flow, given: Json, seed: int | None
) -> tuple[Json, int | None]:
    others = accept_others(engine, flow, given)
    if seed is not None and "seed" in flow.inputs:
        given = {"seed": seed} | given
    params = {}
    for name, entry in flow.inputs.items():
        if name not in given and entry.initial is None:
            raise Invalid(
                f"Input '{name}' of flow '{flow.name}' has no initial value. Give it one."
            )
        what = f"Input '{name}' of flow '{flow.name}'"
        params[name] = read_value(engine, what, entry.spec, given.get(name, entry.initial))
    if others and (clashes := others.keys() & leaves(params, "").keys()):
        name = min(clashes)
        raise Invalid(
            f"'{name}' is both a setting and a part of the input '{name.partition('.')[0]}', and "
            "would be one column for the two. Rename the node or the input."
        )
    return params | others, _as_seed(params["seed"]) if "seed" in params else seed


def read_value(engine: Engine, what: str, port: Port, value: Any) -> Any:
    """A caller's value as the port takes it. `what` opens the refusal."""
    try:
        if port.dtype == "list" and port.item and isinstance(value, list):
            value = [_read(engine, port.item, item) for item in value]
        value = _read(engine, port.dtype, value)
    except NotFound as error:
        raise Invalid(f"{what}: {error}") from None
    if problem := mismatch(port.dtype, port.item, value):
        raise Invalid(f"{what} {problem}.")
    return value


def accept_others(engine: Engine, flow: Flow, given: Json) -> Json:
    """The parameters that are no inputs. A plugin must take on each."""
    others = {name: value for name, value in given.items() if name not in flow.inputs}
    for name, value in others.items():
        if not engine.hook.accept_param(flow=flow, name=name, value=value):
            raise Invalid(
                f"Flow '{flow.name}' has no input '{name}'. Its inputs are: {listing(flow.inputs)}."
            )
    return others


def _as_seed(value: Any) -> int | None:
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and -(2**63) <= value < 2**63 else None


def _read(engine: Engine, dtype: str, value: Any) -> Any:
    """Replace the texts that stand for a number or an artifact."""
    if dtype not in REFERENCES:
        return unspelled(dtype, value)
    if isinstance(value, str) and value.startswith("@run:"):
        run_id, _, output = storable(value).removeprefix("@run:").partition(".")
        value = reference_to(engine.history.artifact(run_id, output))
    elif isinstance(value, str) and DIGEST.fullmatch(value):
        value = {"digest": value, "size": 0, "media_type": "application/octet-stream", "name": ""}
    elif is_reference(value) and value.keys() >= {"node", "filename", "media_type"}:
        value = reference_to(value)  # an entry of a run's list, whose `name` is the message's
    if is_reference(value):
        return value | {"size": engine.artifacts.require(value["digest"])}
    return value
