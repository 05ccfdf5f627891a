"""Follows one call: the checkpoint that it is handed, and those that it saves."""

import time
from contextlib import suppress
from functools import cached_property
from typing import Any

from fluksio_checkpoints import identity
from fluksio_checkpoints.inheritance import Inheritance
from fluksio_checkpoints.listing import DOUBTS
from fluksio_checkpoints.tables import checkpoints, saved_pages
from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import NodeFailed, Unavailable, listing
from fluksio_core.interfaces import Restored
from fluksio_core.runs.calls import NodeCall
from fluksio_core.runs.emissions import NOTHING
from fluksio_core.store.database import Transaction

ADVICE = (
    "Save right after the step's yield, or say how many values the state accounts for: "
    "`steps={port: count}`, or `steps={}` for all that were emitted"
)


class Progress:
    def __init__(self, call: NodeCall, inheritance: Inheritance | None) -> None:
        self._call, self._inheritance = call, inheritance
        self._messages = {port.port: port.name for port in call.node.provides}
        self._streams = dict(zip(self._messages.values(), call.emissions.streams, strict=True))
        self._offered: Json | None = None
        self._ahead: Json | None = None
        """A checkpoint that is ahead of its curves, and waits for them."""
        self._stored: Json | None = None
        """The last checkpoint that this call saved and that took effect."""
        self._origin: Json = {"code_changed": False, "doubt": "", "loaded": ""}
        """What each checkpoint owes to the one that this call went on from."""
        self._said: set[str] = set()
        self._resumed_at: dict[str, int] = {}
        self._early: set[str] = set()
        """The places in the code that saved before this call had emitted anything."""
        self._restored = False
        self._listed = 0
        """How many of the node's artifacts have been written with a checkpoint."""

    @cached_property
    def _identity(self) -> Json:
        return {
            "arguments": identity.arguments_of(self._call),
            "defaults": identity.defaults_of(self._call.node),
            "code": identity.code_of(self._call),
        }

    def restore(self, cached: Restored | None) -> Restored | None:
        # The run's own result goes first: a later draw of an unseeded node would not fit the rest.
        own = self._inheritance and self._inheritance.restore(cached)
        self._restored = own is not None
        if change := self._inheritance and self._inheritance.change:
            self._remark(f"could not keep its earlier result, because {change}")
        return own or cached

    def offer(self) -> Json | None:
        """The reference to the inherited checkpoint, if it was saved under these arguments."""
        if state := self._inheritance and self._inheritance.state:
            if changed := identity.differing(state, self._identity):
                self._start_over(f"{listing(changed)} changed since its checkpoint was saved")
            else:
                self._offered = state
        return self._offered["reference"] if self._offered else None

    def resume(self) -> None:
        """The node has loaded its checkpoint, so its curves go on from there."""
        call, state, inheritance = self._call, self._offered, self._inheritance
        if not (state and inheritance):
            return
        self._offered = None
        changed = state["code_changed"] or not identity.same(state["code"], self._identity["code"])
        resumed = {"run": state["run"], "steps": state["steps"], "code_changed": changed}
        call.notes["resumed"], call.reusable = resumed, False
        self._remark(
            f"resumed from a checkpoint of run {state['run']}" + ", with changed code" * changed
        )
        if doubt := state.get("doubt", ""):
            resumed["doubt"] = doubt
            self._remark(f"may have lost or doubled a point in resuming, as {DOUBTS[doubt]}")
        if gone := [n for n, count in state["steps"].items() if count and n not in self._streams]:
            self._remark(
                f"no longer provides {listing(gone)}, so the points on that are left behind"
            )
        # Bare, since a whole digest would keep `gc` from it for good.
        loaded = state["reference"]["digest"].removeprefix("sha256:")
        self._origin = {"code_changed": changed, "doubt": doubt, "loaded": loaded}
        # What it emitted before it asked, it had also emitted the first time.
        spans = {
            name: (stream.count, state["steps"][name])
            for name, stream in self._streams.items()
            if stream.count < state["steps"].get(name, 0)
        }
        inheritance.replay(spans)
        for name, (_, end) in spans.items():
            stream = self._streams[name]
            stream.count, stream.last = end, state["last"].get(name, NOTHING)
        self._resumed_at = {name: stream.count for name, stream in self._streams.items()}
        call.saved[:0] = inheritance.saved
        self._write(state)

    def save(self, reference: Json, claimed: dict[str, Any], doubt: str) -> None:
        call = self._call
        if self._offered:
            self._offered = None
            self._start_over("it saved a checkpoint before it asked for its last one")
        steps = {name: stream.count for name, stream in self._streams.items()}
        loud = True
        if doubt.startswith("at "):  # as in a callback, which may come before the one that emits
            place, loud = doubt, any(n > self._resumed_at.get(name, 0) for name, n in steps.items())
            if not loud:  # it may also be a single save before the loop
                self._early.add(place)
            doubt = "order" if place in self._early else ""
        steps |= {self._messages[port]: int(count) for port, count in claimed.items()}
        if self._ahead:
            self._forgo(self._ahead)
        self._ahead = {
            **self._identity,
            **self._origin,
            "run": call.run.id,
            "saved_at": time.time(),
            "reference": reference,
            "steps": steps,
            "last": {},
        }
        if doubt and (any(steps.values()) or any(port.stream for port in call.node.provides)):
            if loud:
                self._say(
                    f"could lose or double a point if it is resumed, as {DOUBTS[doubt]}. {ADVICE}"
                )
            self._ahead["doubt"] = doubt
        self._write_if_reached()

    def catch_up(self) -> None:
        with suppress(Unavailable):  # the next emission tries again
            self._write_if_reached()

    def _write_if_reached(self) -> None:
        if (state := self._ahead) is None:
            return
        for name, stream in self._streams.items():
            # A port that is past the checkpoint will be emitted on again, and needs no last value.
            if stream.count == state["steps"][name] and stream.last is not NOTHING:
                state["last"][name] = stream.last
        if all(stream.count >= state["steps"][name] for name, stream in self._streams.items()):
            self._write(state)
            superseded, self._stored, self._ahead = self._stored, state, None
            if superseded:
                self._call.run.engine.artifacts.discard(superseded["reference"])

    def _forgo(self, state: Json) -> None:
        """Give up a checkpoint that its curves have not reached."""
        behind = [name for name, s in self._streams.items() if s.count < state["steps"][name]]
        if behind:
            self._say(
                f"saved a checkpoint that never took effect, as its `steps` count more values than "
                f"were emitted on {listing(behind)}"
            )
        self._call.run.engine.artifacts.discard(state["reference"])

    def _write(self, state: Json | None, saved: list[Json] | None = None) -> None:
        """One transaction has the points so far, the checkpoint, and the end of the inheritance."""
        call, saved = self._call, self._call.saved if saved is None else saved
        key = {"run_id": call.run.id, "node": call.node.name}

        def write(tx: Transaction) -> None:
            if state:
                tx.upsert(checkpoints, [key | {"state": encoding.dump(state)}])
            if state and (new := saved[self._listed :]):
                tx.upsert(saved_pages, [key | {"first": self._listed, "saved": encoding.dump(new)}])
            if self._inheritance:
                self._inheritance.settle(tx, restored=self._restored)

        call.run.recorder.note(call)
        if not call.run.recorder.commit(write):
            raise NodeFailed(f"Run {call.run.id} was given up, and keeps nothing more. Resume it.")
        self._listed, self._inheritance = len(saved), None

    def finish(self) -> None:
        call, inheritance = self._call, self._inheritance
        if self._ahead:
            self._forgo(self._ahead)
        if self._offered and call.status == "ok":
            self._start_over("it did not ask for its checkpoint")
        if inheritance and call.status in ("ok", "cached"):
            with suppress(Unavailable):  # only room is lost
                self._write(inheritance.state if self._restored else None, inheritance.saved)

    def _start_over(self, reason: str) -> None:
        self._call.notes["started_over"] = reason
        self._remark(f"started over, because {reason}")

    def _remark(self, news: str) -> None:
        """In the log, and wherever the node's record is shown."""
        call = self._call
        remark = call.run.masker.mask(f"{call.node.id} {news}.")
        call.notes["remarks"] = [*call.notes.get("remarks", ()), remark]
        self._say(news)

    def _say(self, news: str) -> None:
        if news not in self._said:
            self._said.add(news)
            self._call.log(f"fluksio: {self._call.node.id} {news}.\n".encode(errors="replace"))
