"""Turns a filter into SQL over the index. Nothing that was typed is in the SQL: it is bound."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import (
    ColumnElement,
    FromClause,
    Integer,
    LargeBinary,
    Select,
    and_,
    case,
    false,
    func,
    literal,
    null,
    or_,
    select,
    true,
    type_coerce,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from fluksio_core.store.database import Database, Row
from fluksio_query import keys
from fluksio_query.fields import Field, Type, spelled
from fluksio_query.grammar import Condition, Items, Logic, Single, parse
from fluksio_query.literals import contents, holds, is_null, read_key, read_period, require_possible
from fluksio_query.mistakes import Mistake, Span
from fluksio_query.tables import PAGE_SPAN, SLOTS, WIDTH, cells

Test = ColumnElement[bool]
Cell = ColumnElement[Any]
MAX_CONDITIONS = 20
ORDERINGS = ("<", "<=", ">", ">=")
SEARCHES = ("contains", "startswith")
RUN_ID_LENGTH = 16
NEVER_NULL = ("name", "note", "status_reason", "actor")
# With the statistics of a younger table, PostgreSQL would go through one page for each row of
# another. And it would take longer to compile a statement than to execute it.
JOIN_IN_ONE_PASS = select(*(func.set_config(s, "off", True) for s in ("enable_nestloop", "jit")))


class Position(FunctionElement[int]):
    """Where some bytes first are in others, from 1; or 0."""

    type = Integer()
    inherit_cache = True


@compiles(Position, "sqlite")
def _position_in_sqlite(element: Position, compiler: Any, **options: Any) -> str:
    return str(compiler.process(func.instr(*element.clauses), **options))


@compiles(Position, "postgresql")
def _position_in_postgresql(element: Position, compiler: Any, **options: Any) -> str:
    whole, part = (compiler.process(clause, **options) for clause in element.clauses)
    return f"position({part} IN {whole})"


def operators(field: Field) -> list[str]:
    """Those that make sense for what a field holds."""
    ordered = field.type not in (Type.STATUS, Type.ID, Type.TAGS)
    ordered = ordered and (holds(field, keys.NUMBER) or holds(field, keys.TEXT))
    searched = field.type is not Type.STATUS and holds(field, keys.TEXT)
    return ["=", "!=", *ORDERINGS * ordered, "in", "not in", *SEARCHES * searched]


def _has(cell: Cell, part: bytes) -> Test:
    return Position(cell, literal(part)) > 0


def starts(cell: Cell, key: bytes) -> Test:
    return cell.between(key, key + keys.AFTER_ALL_TEXT)


def _ordered(cell: Cell, operator: str, first: bytes, last: bytes) -> Test:
    """Within the kind of a value that lasts from `first` to `last`."""
    if operator[0] == "<":
        return (cell < first if operator == "<" else cell <= last) & (cell >= first[:1])
    return (cell > last if operator == ">" else cell >= first) & (cell < bytes([first[0] + 1]))


def _untrue(test: Test) -> Test:
    # Unlike SQL's NOT, this holds for the runs that lack the field.
    return test.is_not(true())


class Search:
    """One statement over the index, built up from filters and an order."""

    def __init__(self, database: Database, find: Callable[[str, Span], Field]) -> None:
        self._database, self._find = database, find
        self._pages: dict[int, FromClause] = {0: cells}
        self._tests: list[Test] = [cells.c.place < PAGE_SPAN]
        self._conditions = 0

    def cell(self, field: Field) -> Cell:
        if field.number is None:
            return type_coerce(null(), LargeBinary)
        page, slot = divmod(field.number, WIDTH)
        if page not in self._pages:
            self._pages[page] = cells.alias(f"page_{page}")
        return self._pages[page].c[SLOTS[slot]]

    def keep(self, test: Test) -> None:
        self._tests.append(test)

    def where(self, source: str) -> None:
        self.keep(self._part(parse(source)))

    def order(self, field: Field, descending: bool) -> list[Cell]:
        """Either way: numbers, then other values, then NaN, then none; and the newest first."""
        if field.name == "created_at":
            return [cells.c.place.desc() if descending else cells.c.place]
        if field.number is None:
            return [cells.c.place.desc()]
        cell = self.cell(field)
        rank = case((cell < keys.TEXT, 0), (cell < keys.NAN, 1), (cell == keys.NAN, 2), else_=3)
        return [rank, cell.desc() if descending else cell, cells.c.place.desc()]

    def select(self, *columns: Cell) -> Select[Any]:
        joined: FromClause = cells
        for page, other in list(self._pages.items())[1:]:
            first = page * PAGE_SPAN
            # The range says nothing new, but lets PostgreSQL read that page alone.
            on_page = other.c.place.between(first, first + PAGE_SPAN - 1)
            joined = joined.outerjoin(other, (other.c.place == cells.c.place + first) & on_page)
        return select(*columns).select_from(joined).where(*self._tests)

    def rows(self, statement: Select[Any]) -> list[Row]:
        """Execute what `select` gave, or a statement that was made from it."""
        if len(self._pages) == 1 or not self._database.shared:
            return self._database.all(statement)
        with self._database.write() as tx:  # for the settings, which end with it
            tx.all(JOIN_IN_ONE_PASS)
            return tx.all(statement)

    def _part(self, part: Logic | Condition) -> Test:
        if isinstance(part, Condition):
            return self._condition(part)
        tests = list(map(self._part, part.parts))
        if part.operator == "negation":
            return _untrue(tests[0])
        return and_(*tests) if part.operator == "all" else or_(*tests)

    def _count(self, span: Span) -> None:
        self._conditions += 1
        if self._conditions > MAX_CONDITIONS:
            problem = f"A filter has at most {MAX_CONDITIONS} conditions."
            raise Mistake(f"{problem} Leave some out, or gather values with `in`.", span)

    def _condition(self, condition: Condition) -> Test:
        field = self._find(condition.field, condition.field_span)
        operator, value, cell = condition.operator, condition.value, self.cell(field)
        if operator not in (fitting := operators(field)):
            held = f"holds {contents(field)}, so it " * (field.type is Type.VALUE)
            problem = f"`{spelled(field.name)}` {held}takes only: {', '.join(fitting)}."
            raise Mistake(problem, condition.operator_span)
        if operator in (*ORDERINGS, *SEARCHES):
            self._count(condition.field_span)
            if is_null(value):
                raise Mistake("`null` goes with `=` and `!=`.", value.span)
            return (_ordering if operator in ORDERINGS else _search)(field, cell, operator, value)
        values = value.items if isinstance(value, Items) and operator.endswith("in") else [value]
        tests = _equalities(field, cell, values)
        for _ in range(len(tests) or 1):
            self._count(condition.field_span)
        equal = or_(*tests) if tests else false()
        if operator in ("=", "in"):
            return equal
        return _untrue(equal) & (true() if field.type is Type.TAGS else cell.is_not(None))


def _ordering(field: Field, cell: Cell, operator: str, value: Single | Items) -> Test:
    if field.type is Type.TIME:
        return _ordered(cell, operator, *map(keys.int_key, read_period(field, value)))
    key = read_key(field, value)
    if key[:1] not in (keys.NUMBER, keys.TEXT):
        raise Mistake("Nothing is less or greater than this. Use `=` or `!=`.", value.span)
    return _ordered(cell, operator, key, key)


def _search(field: Field, cell: Cell, operator: str, value: Single | Items) -> Test:
    key = read_key(field, value)
    if key[:1] != keys.TEXT:
        raise Mistake(f"`{operator}` takes text in quotes.", value.span)
    part = key[1:]
    if field.type is Type.TAGS:
        return false() if b"\0" in part else _has(cell, b"\0" * (operator == "startswith") + part)
    if operator == "startswith" or not part:
        return starts(cell, key)
    return starts(cell, keys.TEXT) & _has(cell, part)


def _equalities(field: Field, cell: Cell, values: list[Single | Items]) -> list[Test]:
    """Tests of which one holds where a field equals one of the values."""
    tests: list[Test] = []
    exact = []
    for value in values:
        if is_null(value):
            if field.name in NEVER_NULL:
                raise Mistake(f'Without one, `{field.name}` is `""`. Write that.', value.span)
            tests.append(cell.is_(None))
        elif field.type is Type.TIME:
            first, last = map(keys.int_key, read_period(field, value))
            tests.append(cell.between(first, last))
        elif (key := read_key(field, value))[:1] != keys.TEXT or isinstance(value, Items):
            exact.append(key)
        elif field.type is Type.TAGS:
            whole = keys.tags_key([value.text])[1:]
            tests.append(false() if "\0" in value.text else _has(cell, whole))
        else:
            require_possible(field, value)
            whole_id = field.name.endswith("id") and len(value.text) == RUN_ID_LENGTH
            if field.type is Type.ID and not whole_id:
                tests.append(starts(cell, key))
            else:
                exact.append(key)
    return [*tests, cell.in_(exact)] if exact else tests
