"""Whether a flow can run on this engine: its graph, its kinds of node, its secrets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from marshmallow import Schema
from marshmallow.exceptions import SCHEMA

from fluksio_core.errors import Invalid, listing
from fluksio_core.flows.checks import graph_issues, run_issues
from fluksio_core.flows.hiding import masker_of, typed_secrets
from fluksio_core.flows.model import Flow, Issue, Node, replace_secrets
from fluksio_core.flows.schema import explain
from fluksio_core.interfaces import NodeKind
from fluksio_core.runs.logs import MASK

if TYPE_CHECKING:
    from fluksio_core.engine import Engine


class Checker:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: WeakKeyDictionary[Flow, list[Issue]] = WeakKeyDictionary()

    def issues(self, flow: Flow) -> list[Issue]:
        for_runs = self._run_issues(flow) if flow.mode == "batch" else ()
        return [*self._lasting_issues(flow), *for_runs, *self._secret_issues(flow)]

    def require_runnable(self, flow: Flow) -> None:
        if flow not in self._known:
            self._known[flow] = [*self._lasting_issues(flow), *self._run_issues(flow)]
        refuse_issues(flow, [*self._known[flow], *self._secret_issues(flow)])

    def _lasting_issues(self, flow: Flow) -> list[Issue]:
        return [*graph_issues(flow), *self._node_issues(flow)]

    def _run_issues(self, flow: Flow) -> Iterator[Issue]:
        for node in flow.nodes:
            kind = self._engine.kinds.get(node.type)
            if getattr(kind, "live_only", False):
                text = (
                    f"Node '{node.id}' has the type '{node.type}', which works only while a flow "
                    "is live. Move it to a live flow, which can submit runs with a `run` node."
                )
                yield Issue("live_only", text, node.id)
            elif typed_secrets(kind, node.settings):
                text = (
                    f"Node '{node.id}' has a secret typed into its settings, and a run's flow is "
                    'open to viewers. Use `fluksio secrets set`, and give {"$secret": "<name>"}.'
                )
                yield Issue("typed_secret", text, node.id)
        yield from run_issues(flow)

    def _node_issues(self, flow: Flow) -> Iterator[Issue]:
        kinds = self._engine.kinds
        for node in flow.nodes:
            if node.type in kinds:
                kind = kinds[node.type]
                yield from settings_issues(kind, node) or _masked(
                    kind, node, kind.check(flow, node)
                )
            else:
                text = (
                    f"Node '{node.id}' has the type '{node.type}', which no plugin provides. "
                    f"The types are: {listing(kinds)}."
                )
                yield Issue("unknown_type", text, node.id)
            if node.needs_routing and not self._engine.hook.can_route(node=node):
                need = f"the device '{node.device}'" if node.device else "GPUs"
                text = (
                    f"Node '{node.id}' requires {need}, and no plugin of this engine hands out "
                    "devices. Remove the requirement, or add such a plugin."
                )
                yield Issue("no_devices", text, node.id)

    def _secret_issues(self, flow: Flow) -> Iterator[Issue]:
        for name in sorted(
            flow.secrets.keys() - self._engine.secrets.names() if flow.secrets else ()
        ):
            node = flow.secrets[name]
            text = (
                f"Node '{node.id}' uses the secret '{name}', which is not set. "
                f"Set it: fluksio secrets set {name}"
            )
            yield Issue("missing_secret", text, node.id)


def require_kind(kind: object) -> None:
    members = (*NodeKind.__annotations__, "check", "open")
    if lacking := [name for name in members if not hasattr(kind, name)]:
        raise TypeError(f"A kind of node lacks {listing(lacking)}")
    if not isinstance(getattr(kind, "settings", None), Schema | None):
        raise TypeError("A kind's `settings` must be an instance of a marshmallow schema")


def settings_issues(kind: NodeKind, node: Node) -> list[Issue]:
    """One for each setting that the kind's schema refuses, with the setting as its `port`."""
    schema = getattr(kind, "settings", None)
    if schema is None:
        return []
    errors = schema.validate(replace_secrets(node.settings, lambda name: name))
    for key, value in node.settings.items():
        if MASK in typed_secrets(kind, {key: value}):  # from a viewer's copy of the flow
            errors[key] = [f"{MASK} stands for a hidden value. Give the value itself."]
    issues = [
        Issue(
            "bad_setting",
            f"Node '{node.id}': {explain({key: messages})}",
            node.id,
            None if key == SCHEMA else key,
        )
        for key, messages in errors.items()
    ]
    return _masked(kind, node, issues)


def _masked(kind: NodeKind, node: Node, issues: Iterable[Issue]) -> list[Issue]:
    if not (found := list(issues)):
        return found
    masker = masker_of(typed_secrets(kind, node.settings))
    return [replace(issue, message=masker.mask(issue.message)) for issue in found]


def refuse_issues(flow: Flow, issues: list[Issue]) -> None:
    if issues:
        more = f" ({len(issues) - 3} more issues.)" if issues[3:] else ""
        text = " ".join(issue.message for issue in issues[:3])
        raise Invalid(f"Flow '{flow.name}' cannot run. {text}{more}")
