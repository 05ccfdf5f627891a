"""Works out from a run's records which artifacts it made, and how it used others."""

import json
from collections import defaultdict
from collections.abc import Iterator

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.flows.model import Flow
from fluksio_core.flows.values import DIGEST
from fluksio_core.store.database import Row

MADE = "made"


def _named_in(values: Json) -> dict[str, set[str]]:
    """By name, the digests in each value. `load_artifact` takes a bare one as well."""
    found = ((name, set(DIGEST.findall(encoding.dump(value)))) for name, value in values.items())
    return {name: digests for name, digests in found if digests}


class Roles:
    """For the runs of one flow document."""

    def __init__(self, flow: Flow) -> None:
        self._nodes = {node.name: node for node in flow.nodes}
        self._inputs = set(flow.inputs)
        self._settings = {node.name: _named_in(node.settings) for node in flow.nodes}
        self._has_settings = any(self._settings.values())

    def of(self, params: str, records: list[Row]) -> Iterator[tuple[str, Json]]:
        """Each digest with a `role`, the `node` if there is one, and a `name`."""
        lists = [record["artifacts"] for record in records if record["artifacts"] != "[]"]
        if not (lists or self._has_settings or "sha256:" in params):
            return
        values = json.loads(params)
        given = _named_in(values) if "sha256:" in params else {}
        for name, digests in given.items():
            if name in self._inputs:
                yield from _each(digests, "parameter", "", name)
        carried: dict[str, set[str]] = defaultdict(set)
        # A node's record comes after those of the nodes that feed it.
        for record in records:
            node = self._nodes.get(record["node"])
            if node is None or record["status"] == "skipped":
                continue
            had: set[str] = set()
            for name, digests in self._settings_of(node.name, values, given).items():
                had |= digests
                yield from _each(digests, "setting", node.id, name)
            for port in node.requires:
                had.update(given.get(port.name, ()), carried[port.name])
                yield from _each(carried[port.name], "input", node.id, port.name)
            for artifact in json.loads(record["artifacts"]):
                digest, name = artifact["digest"], artifact["name"].partition(".")[2]
                if not artifact["name"].startswith(f"{node.name}/"):
                    carried[name.partition(".")[0]].add(digest)
                if digest not in had:  # or it was only passed on
                    role = "cached" if record["status"] == "cached" else MADE
                    yield from _each({digest}, role, node.id, name)

    def _settings_of(self, node: str, params: Json, given: Json) -> dict[str, set[str]]:
        """A parameter such as `fit.data` stands in for that setting."""
        prefix = f"{self._nodes[node].id}."
        own = {
            n: digests for n, digests in self._settings[node].items() if prefix + n not in params
        }
        return own | {n.removeprefix(prefix): d for n, d in given.items() if n.startswith(prefix)}


def _each(digests: set[str], role: str, node: str, name: str) -> Iterator[tuple[str, Json]]:
    return ((digest, {"role": role, "node": node, "name": name}) for digest in digests)
