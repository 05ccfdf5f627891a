"""Answers a runner's requests to save and load artifacts."""

from pathlib import Path

from fluksio_core.encoding import Json
from fluksio_core.errors import FluksioError
from fluksio_core.flows.values import is_reference, references_in
from fluksio_core.interfaces import Machine
from fluksio_core.runs.calls import NodeCall

MOVED = {"op": "moved"}


def move_here(call: NodeCall, request: Json) -> Json:
    artifacts, path = call.run.engine.artifacts, Path(request["path"])
    try:
        if request["op"] == "save":
            artifacts.add(path, request["reference"]["digest"])
            _list(call, request)
        else:
            artifacts.copy_to(request["digest"], path)
    except FluksioError as error:
        return MOVED | {"error": str(error)}
    return MOVED


def order_transfer(call: NodeCall, machine: Machine, request: Json) -> Json:
    """The machine moves the bytes itself, and then says `moved`."""
    if request["op"] == "save":
        if not is_reference(request["reference"]):
            raise ValueError("not a reference")
        return machine.transfer(request, request["reference"]["digest"])
    handed = {reference["digest"] for _, reference in references_in(call.handed, "")}
    if request["digest"] in handed | call.own_digests():
        return machine.transfer(request, request["digest"])
    error = "A node on a worker loads only artifacts that it was given. Pass this one as an input."
    return MOVED | {"error": error}


def note_transfer(call: NodeCall, request: Json, outcome: Json) -> None:
    if request["op"] == "save" and "error" not in outcome:
        reference = request["reference"]
        if call.run.engine.artifacts.size(reference["digest"]) != reference["size"]:
            raise ValueError("it did not upload what it said it had")
        reference |= {key: str(reference[key]) for key in ("name", "media_type")}
        _list(call, request)


def _list(call: NodeCall, request: Json) -> None:
    if "plugin" not in request:
        call.saved.append(request["reference"])


def hand_over(call: NodeCall, request: Json, outcome: Json) -> Json:
    """Tell the plugin for which an artifact was moved."""
    if "error" in outcome:
        return MOVED | {"error": str(outcome["error"])}
    try:
        call.run.engine.hook.artifact_moved(call=call, request=request)
    except FluksioError as error:
        return MOVED | {"error": str(error)}
    return MOVED
