"""How the surroundings of two runs differ: the packages, and what their nodes read and wrote."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from fluksio_core.encoding import Json, canonical
from fluksio_core.flows.values import references_in
from fluksio_provenance.record import Execution, Record
from fluksio_provenance.states import same_file

READ = ("file", "tree", "listing", "link", "module", "variable")
LABELS = {"tree": "{}/", "listing": "the names in {}/", "link": "the link {}", "variable": "${}"}
NOT_HASHED = "It may have changed; its content was not hashed."


def pairs(a: Record, b: Record) -> list[tuple[str, Execution, Execution]]:
    """The nodes that both have. With none in common, the first of each stands for its run."""
    shared = [
        (node, e, b.executions[node]) for node, e in a.executions.items() if node in b.executions
    ]
    firsts = zip(a.executions.items(), b.executions.values(), strict=False)
    return shared or [(node, one, other) for (node, one), other in firsts][:1]


def _merged(changes: Iterable[tuple[str, Json]]) -> list[Json]:
    """One row for a difference, however many nodes met it."""
    rows: dict[str, Json] = {}
    for node, change in changes:
        rows.setdefault(canonical(change), change | {"nodes": []})["nodes"].append(node)
    return sorted(rows.values(), key=lambda row: row["name"])


def sides(one: Json, other: Json, name: Any) -> Json:
    return {side: values[name] for side, values in (("a", one), ("b", other)) if name in values}


def environment_changes(a: Record, b: Record) -> list[Json]:
    def facts(environment: Json) -> Json:
        own = {"Python": environment["python"], "Platform": environment["platform"]}
        return own | dict(environment["packages"])

    def changes() -> Iterator[tuple[str, Json]]:
        for node, first, second in pairs(a, b):
            if first.environment and second.environment and first.environment != second.environment:
                one, other = facts(first.environment), facts(second.environment)
                for name in {name for name, _ in one.items() ^ other.items()}:
                    yield node, {"name": name, "same": False} | sides(one, other, name)

    return _merged(changes())


def _states(record: Record, execution: Execution, kinds: Iterable[str]) -> dict[Any, Any]:
    states: dict[tuple[str, str], Any] = {}
    for kind, name, state in execution.dependencies or ():
        stored = kind == "module" and (state is None or name in record.files)
        if kind in kinds and not stored:
            states.setdefault((kind, name), state)
    return states


def _same(kind: str, one: Any, other: Any) -> bool | None:
    if kind == "tree":
        if one["digest"] and other["digest"]:
            return bool(one["digest"] == other["digest"])
        return bool(one["stamps"] and one["stamps"] == other["stamps"]) or None
    return same_file(one, other) if kind in ("file", "output") else bool(one == other)


def _shown(kind: str, state: Any) -> str:
    if kind == "variable":  # even the digest of a short credential would give it away
        return "read"
    if isinstance(state, list):
        return f"{state[0]:,} bytes" + (f", {state[2][:12]}" if state[2] else "")
    if kind == "tree":
        return str(state["digest"] or "read")[:12]
    return str(state)[:12] if kind in ("listing", "module") else str(state)


def _dependency_changes(a: Record, b: Record, kinds: Iterable[str]) -> Iterator[tuple[str, Json]]:
    for node, first, second in pairs(a, b):
        if first.dependencies is None or second.dependencies is None:
            continue
        one, other = _states(a, first, kinds), _states(b, second, kinds)
        for kind, name in one | other:
            states = sides(one, other, (kind, name))
            same = len(states) == 2 and _same(kind, *states.values())
            if same or list(states.values()) in (["missing"], ["folder"]):  # only looked for
                continue
            if kind == "listing" and len(states) == 1 and (a.sealed or b.sealed):
                continue  # a reproduction lists a package's modules from the stored code
            label = LABELS.get(kind, "{}").format(name) if name else "the names of all variables"
            change = {"name": label, "same": same}
            change |= {side: _shown(kind, state) for side, state in states.items()}
            if same is None:
                change["note"] = NOT_HASHED
            elif kind == "variable" and len(states) == 2:
                change["note"] = "Its value changed."
            yield node, change


def data_changes(a: Record, b: Record) -> list[Json]:
    def given(record: Record) -> Json:
        params = json.loads(record.row["params"]).items()
        return {path: ref for name, value in params for path, ref in references_in(value, name)}

    one, other = given(a), given(b)
    artifacts = [
        {"name": f"parameter {name}", "same": False} | sides(one, other, name)
        for name in sorted(one | other)
        if one.get(name, {}).get("digest") != other.get(name, {}).get("digest")
    ]
    return artifacts + _merged(_dependency_changes(a, b, READ))


def written_changes(a: Record, b: Record) -> list[Json]:
    return _merged(_dependency_changes(a, b, ["output"]))
