"""How routes reach the plugin that answers filters, and what they do without it."""

from collections.abc import Sequence
from typing import Any, NoReturn

from marshmallow import fields, validate, validates_schema

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid
from fluksio_core.flows.schema import StrictSchema, Whole, is_text
from fluksio_core.limits import MAX_SWEEP
from fluksio_web.hooks import Queries

ANNOTATIONS = ("name", "tags", "note")


class ChosenRunsSchema(StrictSchema):
    ids = fields.List(fields.String(validate=is_text), validate=validate.Length(max=MAX_SWEEP))
    where = fields.String()
    expect = Whole(
        allow_none=True,
        validate=validate.Range(min=0),
        metadata={"description": "Do nothing unless `where` matches just so many runs."},
    )

    @validates_schema
    def _one_way(self, body: Json, **options: Any) -> None:
        if ("ids" in body) == ("where" in body) or body.keys() >= {"ids", "expect"}:
            raise Invalid("Give either `ids`, or `where` and perhaps `expect`.")


class _Refusing:
    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise Invalid(
            "`where`, `sort`, `name`, `tags` and `note` need the plugin `query`. "
            "Leave them out, or start the engine without `--disable query`."
        )

    matching = page = alongside = _refuse

    def annotate(self, runs: Sequence[Json], *, new: bool = False) -> None:
        pass

    def changed(self, count: int) -> None:
        pass


def queries_of(engine: Engine) -> Queries:
    queries: Queries | None = engine.hook.web_queries(engine=engine)
    return queries or _Refusing()


def needs_queries(asked: Json) -> bool:
    """Whether runs are chosen or ordered in a way that the history alone cannot answer."""
    return bool(asked.keys() & {"where", "sort", "order"})


def taken(asked: Json, *names: str) -> Json:
    """Those of some fields that were given, which `asked` then lacks."""
    return {name: asked.pop(name) for name in names if name in asked}
