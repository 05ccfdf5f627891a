"""The routes under /searches."""

from collections.abc import Callable
from typing import Any

from flask import g, request
from marshmallow import fields, validate

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema, Whole, is_int64, is_text
from fluksio_search.plan import objectives, streams
from fluksio_search.searches import Searches, missing_extra

MAX_TRIALS = 1000  # each question to the sampler takes time in proportion to the trials before it
MAX_DIMENSIONS = 100
GROUP_CANCEL = "api.cancel_group"
is_short_text = [is_text, validate.Length(max=400)]


class SearchSchema(StrictSchema):
    space = fields.Dict(
        required=True,
        validate=validate.Length(1, MAX_DIMENSIONS, error="Give from {min} to {max} ranges."),
        metadata={"description": 'By parameter, a range such as "log(1e-4,1)" or some choices.'},
    )
    params = fields.Dict(metadata={"description": "What is the same in every trial."})
    minimize = fields.String(allow_none=True, validate=is_short_text)
    maximize = fields.String(allow_none=True, validate=is_short_text)
    trials = Whole(load_default=20, validate=validate.Range(1, MAX_TRIALS))
    parallel = Whole(allow_none=True, validate=validate.Range(1, MAX_TRIALS))
    seed = Whole(allow_none=True, validate=is_int64)
    prune = fields.String(allow_none=True, validate=is_short_text)
    prune_after = Whole(allow_none=True, validate=validate.Range(0, 2**53))
    draft = fields.Boolean()
    no_cache = fields.Boolean()
    name = fields.String()
    tags = fields.List(fields.String())
    note = fields.String()


class SearchFilterSchema(StrictSchema):
    flow = fields.String(validate=is_text)
    group = fields.String(validate=is_text)
    limit = fields.Integer(load_default=20, validate=validate.Range(0, 200))


class SearchOptionsSchema(StrictSchema):
    draft = fields.Boolean(load_default=False)


def add_routes(blueprint: Any, engine: Engine, searches: Callable[[], Searches]) -> None:
    def start_search(body: Json, name: str) -> tuple[Json, int]:
        """Start a search. Its id is the group of its trials."""
        return searches().start(name, body, g.actor), 202

    def search_options(query: Json, name: str) -> Json:
        """The dtypes of what a search of this flow could optimize, and could prune by."""
        flow = engine.catalog.runnable(name, **query)
        return {
            "objectives": objectives(flow),
            "streams": streams(flow),
            "problem": missing_extra(),
        }

    def list_searches(query: Json) -> list[Json]:
        """Searches, newest first; with `group`, the one that a sweep is, if any."""
        group = query.pop("group", "")
        rows = searches().find(group) if group else searches().newest(**query)
        return [searches().describe(row) for row in rows]

    def get_search(search: str) -> Json:
        """A search with the `history` of its trials."""
        return searches().describe(searches().row(search), with_trials=True)

    def cancel_search(search: str) -> Json:
        """Add no more trials, and cancel those that are under way."""
        searches().cancel(searches().row(search)["id"])
        return get_search(search)

    def stop_with_group() -> None:
        if request.endpoint == GROUP_CANCEL and request.method == "POST":
            searches().stop_adding(engine.history.group_id((request.view_args or {})["group"]))

    accepted = blueprint.alt_response(202, description="The running search", success=True)
    with_body = blueprint.arguments(SearchSchema)
    with_draft = blueprint.arguments(SearchOptionsSchema, location="query")
    with_filter = blueprint.arguments(SearchFilterSchema, location="query")
    blueprint.post("/searches/flows/<name>")(with_body(accepted(start_search)))
    blueprint.get("/searches/flows/<name>")(with_draft(search_options))
    blueprint.get("/searches")(with_filter(list_searches))
    blueprint.get("/searches/<search>")(get_search)
    blueprint.post("/searches/<search>/cancel")(cancel_search)
    blueprint.before_request(stop_with_group)
