"""Finds the field that a name means, or the one that was probably meant."""

from fluksio_core.engine import Engine
from fluksio_core.flows.model import Flow
from fluksio_core.runs.leaves import METRIC, PARAM
from fluksio_query.fields import FIXED, Field, Type, spelled
from fluksio_query.index import Index
from fluksio_query.mistakes import Mistake, Span, closest

MOST_COMPARED = 2000
RECORDS = ("json", "record", "series")


class Vocabulary:
    def __init__(self, engine: Engine, index: Index) -> None:
        self._catalog, self._index = engine.catalog, index

    def _flows(self) -> list[Flow]:
        return [Flow(entry.published or entry.working) for entry in self._catalog.entries()]

    def _settings(self) -> set[str]:
        nodes = (node for flow in self._flows() for node in flow.nodes)
        return {f"{PARAM}{node.id}.{name}" for node in nodes for name in node.settings}

    def _declared(self) -> dict[str, bool]:
        """What the flows take and give, each with whether it may have fields inside."""
        declared: dict[str, bool] = {}
        for flow in self._flows():
            results = set(flow.result_names)
            ports = [(PARAM, entry.spec) for entry in flow.inputs.values()]
            ports += [(METRIC, p) for n in flow.nodes for p in n.provides if p.name in results]
            for prefix, port in ports:
                name = prefix + port.name
                declared[name] = declared.get(name) or port.dtype in RECORDS
        return declared

    def all(self) -> dict[str, Field]:
        plain = (name for name, nested in self._declared().items() if not nested)
        known = self._index.fields()
        return known | {name: Field(name, Type.VALUE, None) for name in plain if name not in known}

    def find(self, name: str, span: Span) -> Field:
        if field := self._index.field(name):
            return field
        known, root = self.all(), ".".join(name.split(".")[:2])
        # What is inside a record is not known until some run has it.
        unseen = not any(f"{other}.".startswith(f"{root}.") for other in known)
        if name in known or (unseen and self._declared().get(root)):
            return Field(name, Type.VALUE, None)
        if name in self._settings() and not any(k.startswith(f"{name}.") for k in known):
            problem = f"No run has overridden `{spelled(name)}`, so each had its flow's value."
            raise Mistake(f"{problem} A filter sees a setting only where it is overridden.", span)
        raise Mistake(f"No run has the field `{spelled(name)}`. {_advice(name, known)}", span)


def _path(name: str) -> str:
    """Without `param.` or `metric.`, which would make any two short names look alike."""
    return name.partition(".")[2].lower() or name.lower()


def _advice(name: str, known: dict[str, Field]) -> str:
    kin = sorted(known, key=lambda other: other[0] != name[:1])[:MOST_COMPARED]
    by_path = {_path(other): other for other in reversed(kin)}
    likely = [other for other in kin if f".{other}".endswith(f".{_path(name)}")]
    likely += [other for other in kin if other.startswith((f"{name}.", f"{name}_"))]
    if meant := likely[0] if likely else by_path.get(closest(_path(name), by_path) or ""):
        return f"Did you mean `{spelled(meant)}`?"
    return f"The fields are `param.<path>`, `metric.<path>`, {', '.join(FIXED)}."
