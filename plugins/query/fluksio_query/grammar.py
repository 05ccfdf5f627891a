"""Reads a filter into a tree, knowing nothing of the fields."""

import json
import re
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from fluksio_query.fields import BARE_KEY
from fluksio_query.mistakes import Mistake, Span

MAX_LENGTH, MAX_DEPTH = 2000, 10
QUOTED = r"""(?:"(?:[^"\\]|\\[\s\S])*"|'(?:[^'\\]|\\[\s\S])*')"""
BARE = r"""[^\s()\[\],"'=<>!&|]"""
KEY = rf"\.({BARE_KEY}|{QUOTED})"
FIELD = rf"[^\W\d]\w*(?:{KEY})*\.?"
_SLASHED_FIELD = FIELD.replace("/", r"\/")
GRAMMAR = rf"""
?any: all (_OR all)*
?all: part (_AND part)*
?part: NOT part -> negation
     | OPEN any CLOSE -> group
     | FIELD (COMPARE | CONTAINS | STARTSWITH) value -> condition
     | FIELD NOT? IN list -> condition
?value: (WORD | TEXT) AGO? -> single
      | list
list: SQUARE (value (_COMMA value)*)? SQUARE_END
    | OPEN value (_COMMA value)* CLOSE

_OR.2: /or\b/i
_AND.2: /and\b/i
NOT.2: /not\b/i
IN.2: /in\b/i
AGO.2: /ago\b/i
CONTAINS.2: /contains\b/i
STARTSWITH.2: /startswith\b/i
COMPARE: /[<>!=]=|[<>=]/
FIELD: /(?!(and|or)\b){_SLASHED_FIELD}/i
TEXT: /{QUOTED}/
WORD: /(?!(and|or)\b){BARE}+/i
OPEN: "("
CLOSE: ")"
SQUARE: "["
SQUARE_END: "]"
_COMMA: ","
%ignore /\s+/
"""
EXPECTED = {
    "FIELD": 'Expected a condition, such as `param.lr < 0.01` or `tag = "best"`.',
    "COMPARE": "Expected one of `=`, `!=`, `<`, `<=`, `>`, `>=`, `in`, `contains`, `startswith`.",
    "IN": "Expected `in`.",
    "WORD": 'Expected a value, such as `0.5`, `"text"` or `true`.',
    "SQUARE": "Expected a list, such as `[1, 2]`.",
    "SQUARE_END": "Expected `,` or `]`.",
    "_COMMA": "Expected `,` or `)`.",
    "CLOSE": "Expected `and`, `or` or `)`.",
    "$END": "Expected `and`, `or` or the end of the filter.",
}


class Single(NamedTuple):
    span: Span
    text: str
    quoted: bool
    ago: bool


class Items(NamedTuple):
    span: Span
    items: list["Single | Items"]


class Condition(NamedTuple):
    field: str
    field_span: Span
    operator: str
    operator_span: Span
    value: Single | Items


class Logic(NamedTuple):
    operator: str
    """`any`, `all` or `negation`."""
    parts: list["Logic | Condition"]


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, start="any", parser="lalr", maybe_placeholders=False)


def parse(source: str) -> Logic | Condition:
    require_short(source)
    try:
        return _Reader(source).part(_parser().parse(source), 0)
    except UnexpectedInput as error:
        raise _explain(error, source) from None


def require_short(source: str) -> None:
    if len(source) > MAX_LENGTH:
        problem = f"A filter has at most {MAX_LENGTH} characters. Shorten it."
        raise Mistake(problem, Span(source, MAX_LENGTH, len(source)))


def read_so_far(source: str) -> tuple[list[Token], set[str]]:
    """The tokens at the start of a filter, and the terminals that could follow them."""
    parser: Any = _parser().parse_interactive(source)
    try:
        return parser.exhaust_lexer(), parser.accepts()
    except UnexpectedInput:
        return [], set()


def _explain(error: UnexpectedInput, source: str) -> Mistake:
    start = end = len(source.rstrip())
    if isinstance(error, UnexpectedCharacters):
        start = error.pos_in_stream or 0
        end = start + 1
        if source[start] in "\"'":
            return Mistake("This quote is never closed.", Span(source, start, len(source)))
    elif isinstance(error, UnexpectedToken) and error.token.type != "$END":
        start, end = error.token.start_pos or 0, error.token.end_pos or 0
    _, accepted = read_so_far(source[:start])
    problem = next(text for terminal, text in EXPECTED.items() if terminal in accepted)
    return Mistake(problem, Span(source, start, end))


def unquote(span: Span) -> str:
    """Either kind of quotes, with the escapes of JSON."""
    as_json = {"\\'": "'", '"': '\\"'}
    inner = re.sub(r'\\.|"', lambda found: as_json.get(found[0], found[0]), span.text[1:-1])
    try:
        return str(json.loads(f'"{inner}"', strict=False))
    except ValueError:
        raise Mistake(
            r"This text has an unknown escape. Write `\\` for a backslash.", span
        ) from None


def field_name(span: Span) -> str:
    def plain(key: re.Match[str]) -> str:
        where = Span(span.source, span.start + key.start(1), span.start + key.end(1))
        return "." + (unquote(where) if key[1][0] in "\"'" else key[1])

    return re.sub(KEY, plain, span.text)


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = source

    def _span(self, first: Any, last: Any = None) -> Span:
        return Span(self._source, first.start_pos, (last or first).end_pos)

    def _deeper(self, opening: Token, depth: int) -> int:
        if depth == MAX_DEPTH:
            problem = f"Brackets and `not` nest at most {MAX_DEPTH} deep. Flatten the filter."
            raise Mistake(problem, self._span(opening))
        return depth + 1

    def part(self, tree: Any, depth: int) -> Logic | Condition:
        first, *others = tree.children
        if tree.data == "condition":
            *words, value = others
            operator = " ".join(words).lower().replace("==", "=")
            field, at = self._span(first), self._span(words[0], words[-1])
            return Condition(field_name(field), field, operator, at, self._value(value, depth))
        if tree.data in ("any", "all"):
            return Logic(tree.data, [self.part(child, depth) for child in tree.children])
        inner = self.part(others[0], self._deeper(first, depth))
        return inner if tree.data == "group" else Logic("negation", [inner])

    def _value(self, tree: Any, depth: int) -> Single | Items:
        first, last = tree.children[0], tree.children[-1]
        if tree.data == "single":
            quoted = first.type == "TEXT"
            text = unquote(self._span(first)) if quoted else str(first)
            return Single(self._span(first, last), text, quoted, last is not first)
        depth = self._deeper(first, depth)
        items = [self._value(item, depth) for item in tree.children if not isinstance(item, Token)]
        return Items(self._span(first, last), items)
