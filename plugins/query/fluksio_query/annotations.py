"""The names, tags and notes of runs. Unlike a run's outcome, they can change at any time."""

import json
import secrets
import time
from collections.abc import Sequence

from marshmallow import ValidationError, fields, validate
from sqlalchemy import BigInteger, bindparam, insert, select

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid
from fluksio_core.flows.schema import StrictSchema, explain, is_text
from fluksio_core.runs.history import among, in_slots
from fluksio_core.runs.submissions import Alongside
from fluksio_core.store.database import Database, Row
from fluksio_core.store.tables import runs
from fluksio_query.tables import annotations, due, taking_turns

MAX_NAME, MAX_TAG, MAX_TAGS, MAX_NOTE = 200, 100, 50, 10_000
ONE = select(annotations).where(annotations.c.run_id == bindparam("run"))
SOME = select(annotations).where(among(annotations.c.run_id))
ALONE = taking_turns(1)
# The lock keeps a run from being deleted meanwhile, and holds up nothing else that it does.
PRESENT = select(runs.c.id).where(among(runs.c.id)).with_for_update(read=True, key_share=True)
_MARKED = select(runs.c.seq, bindparam("mark", type_=BigInteger)).where(among(runs.c.id))
MAKE_DUE = insert(due).from_select(["seq", "mark"], _MARKED)

is_line = validate.Regexp(
    r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]*\Z", error="Must be one line of text."
)


def is_tag(text: str) -> None:
    if "," in text or text != text.strip():
        raise ValidationError("A tag has no comma or outer space.")


class Tags(fields.List[str]):
    def __init__(self) -> None:
        tag = fields.String(validate=[validate.Length(1, MAX_TAG), is_line, is_tag])
        super().__init__(tag, validate=validate.Length(max=MAX_TAGS))


class AnnotationSchema(StrictSchema):
    name = fields.String(validate=[validate.Length(max=MAX_NAME), is_line])
    tags = Tags()
    note = fields.String(validate=[validate.Length(max=MAX_NOTE), is_text])


class ChangeSchema(AnnotationSchema):
    add_tags = Tags()
    remove_tags = Tags()


def blank() -> Json:
    return {"name": "", "tags": [], "note": ""}


def _read(row: Row) -> Json:
    return {"name": row["name"], "tags": json.loads(row["tags"]), "note": row["note"]}


def _changed(run_id: str, before: Json, change: Json) -> Row:
    after = before | change
    tags = {*after["tags"], *change.get("add_tags", ())}.difference(change.get("remove_tags", ()))
    if len(tags) > MAX_TAGS:
        raise Invalid(f"Run {run_id} would have more than {MAX_TAGS} tags. Remove some first.")
    written = {"name": after["name"], "tags": encoding.dump(sorted(tags)), "note": after["note"]}
    return {"run_id": run_id} | written


class Annotations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, ids: Sequence[str]) -> dict[str, Json]:
        """For those of the runs that have ever had any."""
        if len(ids) == 1:  # as in each poll of a run, so without a hundred slots to bind
            rows = self._database.all(ONE, run=ids[0])
        else:
            rows = [row for slots in in_slots(ids) for row in self._database.all(SOME, **slots)]
        return {row["run_id"]: _read(row) for row in rows}

    def alongside(self, given: Json) -> Alongside:
        try:
            row = _changed("", blank(), AnnotationSchema().load(given))
        except ValidationError as error:
            raise Invalid(explain(error.messages)) from None
        return lambda tx, new: tx.upsert(annotations, [row | {"run_id": run["id"]} for run in new])

    def change(self, ids: Sequence[str], change: Json) -> int:
        """A hundred runs at a time, and say how many of them were still there."""
        if change.get("add_tags"):  # so that a refusal comes before any change
            for run_id, before in self.of(ids).items():
                _changed(run_id, before, change)
        count = 0
        for slots in in_slots(ids):
            time.sleep(0.001 if count else 0)  # so that a run that waits to write gets its turn
            with self._database.write() as tx:
                if self._database.shared:
                    tx.all(ALONE)
                present = [row["id"] for row in tx.all(PRESENT, **slots)]
                known = {row["run_id"]: _read(row) for row in tx.all(SOME, **slots)}
                rows = [_changed(run, known.get(run) or blank(), change) for run in present]
                tx.upsert(annotations, rows)
                tx.run(MAKE_DUE, mark=-1 - secrets.randbits(62), **slots)
            count += len(present)
        return count
