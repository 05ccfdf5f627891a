"""What a node printed, as a terminal would show it: masked, and bounded to a head and a tail."""

import codecs
import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from fluksio_core.flows.values import is_reference

HEAD = 64_000
TAIL = 192_000
MASK = "***"


class Masker:
    """Hides secrets, also in the spellings that `repr`, JSON and URLs give them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        spellings: set[str] = set()
        for secret in secrets:
            raw = secret.encode(errors="backslashreplace")
            spellings |= {secret, secret.strip(), repr(secret)[1:-1], json.dumps(secret)[1:-1]}
            spellings |= {repr(raw)[2:-1], quote(raw), quote(raw, safe=""), quote_plus(raw)}
            spellings |= {line.strip() for line in secret.splitlines() if len(line.strip()) > 7}
        self._spellings = sorted(filter(None, spellings), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._spellings)))

    def mask(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if self._spellings else text

    def mask_value(self, value: Any) -> Any:
        """A message with its texts masked. A reference stays whole, since a run lists it anyway."""
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, list):
            return list(map(self.mask_value, value))
        if isinstance(value, dict) and not is_reference(value):
            return {self.mask(key): self.mask_value(item) for key, item in value.items()}
        return value

    def split(self, text: str) -> tuple[str, str]:
        """Masked text that is safe to show, and an end that may yet turn into a secret."""
        if not self._spellings:
            return text, ""
        starts = range(max(0, len(text) - len(self._spellings[0]) + 1), len(text))
        unfinished = (
            start
            for start in starts
            if any(s.startswith(text[start:]) and s != text[start:] for s in self._spellings)
        )
        cut = next(unfinished, len(text))
        for match in self._pattern.finditer(text):
            if match.start() < cut < match.end():
                cut = match.start()
        return self.mask(text[:cut]), text[cut:]


def bounded(text: str) -> str:
    """The head and tail of a long text. Mask it first, since a cut secret is no longer found."""
    if (excess := len(text) - HEAD - TAIL) <= 0:
        return text
    return f"{text[:HEAD]}\n[... {excess:,} characters omitted ...]\n{text[-TAIL:]}"


def _overwritten(line: str) -> str:
    """What remains of a line that a progress bar redraws with carriage returns."""
    return line.rstrip("\r").rpartition("\r")[2]


class Log:
    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = self._head = self._tail = self._line = ""
        self._dropped_lines = self._dropped = 0

    def write(self, data: bytes, *, last: bool = False) -> str:
        """Take in output, and return the text that it adds."""
        text = self._held + self._decoder.decode(data, last)
        text, self._held = (self._masker.mask(text), "") if last else self._masker.split(text)
        lines, newline, line = (self._line + text).rpartition("\n")
        if "\r" in lines:
            lines = "\n".join(map(_overwritten, lines.split("\n")))
        lines += newline
        line = _overwritten(line) + "\r" * line.endswith("\r")
        if len(line) > HEAD:
            lines, line = lines + line, ""
        self._keep(lines)
        self._line = line
        return text

    def _keep(self, lines: str) -> None:
        if not self._tail:
            room = HEAD - len(self._head)
            cut = len(lines) if len(lines) <= room else lines.rfind("\n", 0, room) + 1 or room
            self._head, lines = self._head + lines[:cut], lines[cut:]
        tail = self._tail + lines
        if (excess := len(tail) - TAIL) > 0:
            cut = tail.find("\n", excess, excess + 1000) + 1 or excess
            self._dropped_lines += tail.count("\n", 0, cut)
            self._dropped += cut
            tail = tail[cut:]
        self._tail = tail

    def text(self) -> str:
        gap = f"[... {self._dropped_lines:,} lines ({self._dropped:,} characters) omitted ...]\n"
        gap = "\n" * (not self._head.endswith("\n")) + gap if self._dropped else ""
        return self._head + gap + self._tail + self._line.rstrip("\r")
