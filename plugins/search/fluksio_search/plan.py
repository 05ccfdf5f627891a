"""What a search is to do. All that can be known to be wrong is refused before a trial runs."""

import secrets
from dataclasses import dataclass, field

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid, listing
from fluksio_core.flows.model import Flow, Port
from fluksio_core.runs.params import resolve_params
from fluksio_search.ranges import extremes, read_range

NUMBERS, RECORDS = ("float", "int", "json"), ("record", "json")


@dataclass(frozen=True)
class Plan:
    space: Json
    params: Json
    objective: str
    maximize: bool
    trials: int
    parallel: int
    seed: int | None
    sampler_seed: int
    prune: str
    """A series, which may end in `:min` or `:max`; empty for no pruning."""
    prune_after: int | None
    no_cache: bool
    draft: bool
    annotations: Json = field(default_factory=dict)
    """The `name`, `tags` and `note` that each trial gets."""


def _may_hold_numbers(ports: list[Port]) -> dict[str, str]:
    return {port.name: port.dtype for port in ports if port.dtype in (*NUMBERS, *RECORDS)}


def objectives(flow: Flow) -> dict[str, str]:
    """The dtypes of the results that may be, or hold, a number."""
    provided = [port for node in flow.nodes for port in node.provides]
    return _may_hold_numbers([port for port in provided if port.name in flow.result_names])


def streams(flow: Flow) -> dict[str, str]:
    return _may_hold_numbers([port for node in flow.nodes for port in node.provides if port.stream])


def _number_among(flow: Flow, path: str, dtypes: dict[str, str], what: str) -> str:
    for candidate in (path, path.removeprefix(f"{flow.name}.")):
        head, dot, _ = candidate.partition(".")
        if dtypes.get(head) in (RECORDS if dot else NUMBERS):
            return candidate
    known = (f"{name}.<key>" if dtype == "record" else name for name, dtype in dtypes.items())
    raise Invalid(
        f"Flow '{flow.name}' has no {what} '{path}' that is a number. It has: {listing(known)}."
    )


def _pruning(flow: Flow, asked: Json) -> str:
    if not asked.get("prune"):
        if asked.get("prune_after") is not None:
            raise Invalid("prune_after needs prune: the streamed port to judge trials by.")
        return ""
    series, colon, better = asked["prune"].partition(":")
    if colon and better not in ("min", "max"):
        raise Invalid(f"prune: write PORT, PORT:min or PORT:max, not '{asked['prune']}'.")
    return f"{_number_among(flow, series, streams(flow), 'streamed port')}{colon}{better}"


def _resolved(engine: Engine, flow: Flow, space: Json, fixed: Json, seed: int | None) -> Json:
    """Check every value. `@run:` becomes its artifact, in `space` too: that run may be deleted."""
    corner = fixed | {name: extremes(dimension)[0] for name, dimension in space.items()}
    corner, _ = resolve_params(engine, flow, corner, seed)
    for name, dimension in space.items():
        values = [
            resolve_params(engine, flow, corner | {name: value}, seed)[0][name]
            for value in extremes(dimension)
        ]
        if "choices" in dimension:
            dimension["choices"] = values
    return {name: corner[name] for name in fixed}


def make_plan(engine: Engine, flow: Flow, asked: Json) -> Plan:
    if bool(asked.get("minimize")) == bool(asked.get("maximize")):
        raise Invalid(
            f"Give either minimize or maximize, with one of: {listing(objectives(flow))}."
        )
    goal = asked.get("minimize") or asked["maximize"]
    space = {name: read_range(flow, name, given) for name, given in asked["space"].items()}
    fixed, seed = asked.get("params", {}), asked.get("seed")
    if both := space.keys() & fixed.keys():
        raise Invalid(f"'{min(both)}' has both a range and a fixed value. Give it one.")
    return Plan(
        space=space,
        params=_resolved(engine, flow, space, fixed, seed),
        objective=_number_among(flow, goal, objectives(flow), "result"),
        maximize=bool(asked.get("maximize")),
        trials=asked["trials"],
        parallel=asked.get("parallel") or engine.settings.max_runs,
        seed=seed,
        sampler_seed=secrets.randbits(32) if seed is None else seed,
        prune=_pruning(flow, asked),
        prune_after=asked.get("prune_after"),
        no_cache=asked.get("no_cache", False),
        draft=asked.get("draft", False),
        annotations={key: asked[key] for key in ("name", "tags", "note") if key in asked},
    )
