"""What the API asks of this plugin. Each question first lets the index catch up."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlalchemy import func

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Conflict
from fluksio_core.runs.submissions import Alongside
from fluksio_query import keys
from fluksio_query.annotations import Annotations, blank
from fluksio_query.fields import FIXED, Field, microseconds
from fluksio_query.index import Index
from fluksio_query.mistakes import Span
from fluksio_query.tables import cells
from fluksio_query.vocabulary import Vocabulary

if TYPE_CHECKING:
    from fluksio_query.compiling import Search

# Fewer changes than this are left to the background, since a query catches up on them in time.
MANY = 1000
SELECTORS = {"flow": "flow", "status": "status", "group": "group_id"}


class Queries:
    def __init__(self, engine: Engine) -> None:
        self._database, self._history = engine.database, engine.history
        self.index = Index(engine.database)
        self.vocabulary = Vocabulary(engine, self.index)
        self.annotations = Annotations(engine.database)

    def search(self, where: str | None = None) -> Search:
        from fluksio_query.compiling import Search  # with it comes lark

        self.index.catch_up()
        search = Search(self._database, self.vocabulary.find)
        if where is not None:
            search.where(where)
        return search

    def matching(self, where: str) -> set[str]:
        # As one text, since making a row of each id would take longer than finding them.
        listed = func.aggregate_strings(cells.c.run_id, ",").label("ids")
        search = self.search(where)
        (row,) = search.rows(search.select(listed))
        return set(row["ids"].split(",") if row["ids"] else ())

    def count(self, where: str | None, selectors: Json) -> int:
        search = self._narrowed(where, selectors)
        return int(search.rows(search.select(func.count().label("runs")))[0]["runs"])

    def page(
        self,
        where: str | None,
        selectors: Json,
        sort: str = "created_at",
        order: str = "desc",
        limit: int | None = None,
        offset: int = 0,
        expect: int | None = None,
    ) -> list[str]:
        search = self._narrowed(where, selectors)
        ranking = search.order(self._sorted_by(sort), order == "desc")
        statement = search.select(cells.c.run_id).order_by(*ranking).limit(limit).offset(offset)
        ids = [row["run_id"] for row in search.rows(statement)]
        if expect not in (None, len(ids)):
            raise Conflict(
                f"The filter matches {len(ids)} of the runs, and not {expect} as expected, so "
                "nothing was done. Look at them again."
            )
        return ids

    def _narrowed(self, where: str | None, selectors: Json) -> Search:
        search = self.search(where)
        for name, value in selectors.items():
            if name in SELECTORS:
                text = self._history.complete_group(value) if name == "group" else value
                search.keep(search.cell(FIXED[SELECTORS[name]]) == keys.text_key(text))
            else:
                created, key = search.cell(FIXED["created_at"]), keys.int_key(microseconds(value))
                search.keep(created >= key if name == "since" else created < key)
        return search

    def _sorted_by(self, sort: str) -> Field:
        """A field as a filter spells it, or as a column of the table and the exports."""
        from fluksio_query.grammar import FIELD, field_name, require_short

        require_short(sort)
        span = Span(sort, 0, len(sort))
        return self.vocabulary.find(field_name(span) if re.fullmatch(FIELD, sort) else sort, span)

    def annotate(self, runs: Sequence[Json], *, new: bool = False) -> None:
        known = {} if new else self.annotations.of([run["id"] for run in runs])
        for run in runs:
            run.update(known.get(run["id"]) or blank())

    def alongside(self, given: Json) -> Alongside:
        return self.annotations.alongside(given)

    def changed(self, count: int) -> None:
        if count >= MANY:
            self.index.catch_up()
        else:
            self.index.stir()
