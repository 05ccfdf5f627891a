"""Counting and annotating runs, and help with writing a filter."""

from typing import Any

from marshmallow import fields, validate

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema, is_text
from fluksio_core.runs.history import STATUSES, present
from fluksio_query.annotations import ChangeSchema
from fluksio_query.mistakes import Mistake
from fluksio_query.queries import Queries


class CountSchema(StrictSchema):
    where = fields.String()
    flow = fields.String(validate=is_text)
    status = fields.String(validate=validate.OneOf(STATUSES))
    group = fields.String(validate=is_text)


class AssistSchema(StrictSchema):
    where = fields.String(load_default="")
    at = fields.Integer(validate=validate.Range(min=0))


def add_routes(blueprint: Any, engine: Engine, queries: Queries) -> None:
    class ChangeManySchema(ChangeSchema, blueprint.ChosenRunsSchema):  # type: ignore[misc]
        pass

    def count_runs(query: Json) -> Json:
        """How many runs match, and how many there are in all."""
        matching = queries.count(query.pop("where", None), query)
        return {"count": matching, "total": queries.count(None, {})}

    def assist_with_filter(query: Json) -> Json:
        """A filter's first mistake if it has one, and what could be typed at the place `at`."""
        from fluksio_query.completing import Completer
        from fluksio_query.grammar import MAX_LENGTH

        where, mistake = query["where"], None
        try:
            queries.search(where if where.strip() else None)
        except Mistake as found:
            mistake = found.position
        where = where[:MAX_LENGTH]
        at = min(query.get("at", len(where)), len(where))
        completion = Completer(engine.database, queries.vocabulary).complete(where, at)
        return completion | {"mistake": mistake}

    def change(ids: list[str], body: Json) -> int:
        count = queries.annotations.change(ids, body)
        queries.changed(count)
        return count

    def annotate_run(body: Json, run: str) -> Json:
        """Change a run's name, tags or note. What is not given stays."""
        row = present(engine.history.row(run))
        change([row["id"]], body)
        queries.annotate([row])
        return row

    def annotate_runs(body: Json) -> Json:
        """The same for the runs with some `ids`, or for those that match `where`."""
        if "where" in body:
            ids = queries.page(body["where"], {}, expect=body.get("expect"))
        else:
            ids = list({row["id"] for row in engine.history.rows(body["ids"])})
        return {"count": change(ids, body)}

    blueprint.get("/query/count")(blueprint.arguments(CountSchema, location="query")(count_runs))
    assisting = blueprint.arguments(AssistSchema, location="query")(assist_with_filter)
    blueprint.get("/query/assist")(assisting)
    blueprint.patch("/runs/<run>")(blueprint.arguments(ChangeSchema)(annotate_run))
    blueprint.post("/query/annotate")(blueprint.arguments(ChangeManySchema)(annotate_runs))
