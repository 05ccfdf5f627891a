"""A mistake in a filter, and where it is."""

import difflib
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid

CONTEXT = 60


class Span(NamedTuple):
    """A part of a filter, counted in characters from 0."""

    source: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]


class Mistake(Invalid):
    """Its message ends with the filter and a caret, for whoever only prints it."""

    def __init__(self, problem: str, span: Span) -> None:
        super().__init__(f"At character {span.start + 1}: {problem}\n{_pointing(span)}")
        self.position: Json = {"problem": problem, "start": span.start, "end": span.end}


def _width(text: str) -> int:
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in spacing)


def _pointing(span: Span) -> str:
    source, start, end = span.source, span.start, min(span.end, span.start + CONTEXT)
    before = "..." * (start > CONTEXT) + source[max(0, start - CONTEXT) : start]
    after = source[end : end + CONTEXT] + "..." * (len(source) > end + CONTEXT)
    before, marked, after = (
        "".join(character if character.isprintable() else " " for character in part)
        for part in (before, source[start:end], after)
    )
    return f"  {before}{marked}{after}\n  {' ' * _width(before)}{'^' * max(1, _width(marked))}"


def closest(word: str, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word, known, 1, 0.65)), None)
