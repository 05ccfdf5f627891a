"""What could be typed next at some place in a filter: fields, operators and values."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sqlalchemy import func, select

from fluksio_core.encoding import Json
from fluksio_core.flows.values import is_reference
from fluksio_core.runs.history import STATUSES, rows_among
from fluksio_core.store.database import Database
from fluksio_query import keys
from fluksio_query.compiling import Search, operators
from fluksio_query.fields import Field, Type, quoted, spelled, values_of
from fluksio_query.grammar import BARE, field_name, read_so_far
from fluksio_query.index import FACTS
from fluksio_query.literals import contents
from fluksio_query.mistakes import Mistake, Span
from fluksio_query.tables import cells
from fluksio_query.vocabulary import Vocabulary

MOST_OPTIONS, LONGEST_OPTION, RECENT_RUNS = 50, 100, 5000
# As the grammar would cut it, but a quote may still be open.
PIECE = re.compile(rf"""(?:"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|{BARE})+|[=<>!]+""")
USUAL = {
    Type.STATUS: list(map(quoted, STATUSES)),
    Type.BOOLEAN: ["true", "false"],
    Type.TIME: ["1h ago", "1d ago", "7d ago", "30d ago"],
    Type.DURATION: ["1s", "1min", "1h"],
}


def _written(value: Any) -> str:
    value = value["digest"] if is_reference(value) else value
    return quoted(value) if isinstance(value, str) else json.dumps(value)


class Completer:
    def __init__(self, database: Database, vocabulary: Vocabulary) -> None:
        self._database, self._vocabulary = database, vocabulary

    def complete(self, source: str, at: int) -> Json:
        """Options that would each replace the part from `start` to `end`."""
        pieces = (piece.span() for piece in PIECE.finditer(source))
        start, end = next((span for span in pieces if span[0] < at <= span[1]), (at, at))
        typed = source[start:at].strip("\"'").lower()
        try:
            offered = dict(self._options(source[:start]))
        except Mistake:
            offered = {}
        fitting = [text for text in offered if typed in text.lower()]
        fitting.sort(key=lambda text: not text.lower().lstrip('"').startswith(typed))
        options = [{"text": text, "hint": offered[text]} for text in fitting[:MOST_OPTIONS]]
        return {"start": start, "end": end, "options": options}

    def _options(self, before: str) -> Iterator[tuple[str, str]]:
        tokens, accepted = read_so_far(before)
        if "FIELD" in accepted:
            known = self._vocabulary.all().values()
            for field in sorted(known, key=lambda field: field.type is not Type.VALUE):
                hint = contents(field) if field.type is Type.VALUE else field.type.value
                yield spelled(field.name), hint
            yield "not", ""
        elif "_AND" in accepted:
            yield from (("and", ""), ("or", ""))
        elif accepted & {"COMPARE", "WORD"}:
            name = next(token for token in reversed(tokens) if token.type == "FIELD")
            span = Span(before, name.start_pos or 0, name.end_pos or 0)
            field = self._vocabulary.find(field_name(span), span)
            texts = operators(field) if "COMPARE" in accepted else self._values(field)
            yield from ((text, "") for text in texts)

    def _values(self, field: Field) -> list[str]:
        """Those that the latest runs with the field have most often."""
        if field.type in USUAL or field.number is None:
            return USUAL.get(field.type, [])
        search = Search(self._database, self._vocabulary.find)
        cell = search.cell(field)
        search.keep(cell != keys.text_key(""))
        latest = search.select(cells.c.seq, cell.label("key")).order_by(cells.c.place.desc())
        recent = latest.limit(RECENT_RUNS).subquery()
        example = func.max(recent.c.seq).label("seq")
        common = (
            select(example).group_by(recent.c.key).order_by(func.count().desc(), example.desc())
        )
        seqs = [row["seq"] for row in search.rows(common.limit(4 * MOST_OPTIONS))]
        values: dict[bytes, Any] = {}
        for row in rows_among(self._database, FACTS, "seq", seqs):
            held = values_of(row).get(field.name)
            for value in (held or ()) if field.type is Type.TAGS else [held]:
                values[keys.key_of(value) or b""] = value
        texts = (_written(values[key]) for key in sorted(values))
        return [text for text in texts if len(text) <= LONGEST_OPTION and text != "{}"]
