"""The files that other trials of a sweep leave beside a node's own, which it does not depend on.

A sibling's path differs from one that the node wrote only in numbers, ids and the node's values.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from fluksio_cache.extensions.stamps import CHANGED, FOLDER
from fluksio_core.encoding import Json

NUMBER = r"(?:(?=[a-f]*\d)[0-9a-f]{6,}|\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
WORD = r"[^/]+"
MOST_PATTERNS = 50


def sibling_patterns(written: Iterable[str], values: Iterable[str]) -> list[str]:
    words = sorted((value for value in values if re.fullmatch(r"[\w.-]{2,60}", value)), key=len)
    whole = [rf"(?<![A-Za-z]){re.escape(word)}(?![A-Za-z])" for word in reversed(words)]
    varying = re.compile("({})".format("|".join([*whole, NUMBER])))
    patterns = set()
    for path in written:
        fixed, found = (varying.split(path)[start::2] for start in (0, 1))
        if found:
            gaps = [WORD if text in words else NUMBER for text in found] + [""]
            patterns.add("".join(re.escape(text) + gap for text, gap in zip(fixed, gaps)))
    return sorted(patterns)[:MOST_PATTERNS]


def without_new_siblings(top: str, tree: Json, patterns: list[str], since_ns: int) -> Json:
    """One that was there before the node executed may have been read, so it stays."""
    if not patterns:
        return tree
    is_sibling = re.compile("|".join(patterns)).fullmatch
    return {
        path: stamp
        for path, stamp in tree.items()
        if stamp != FOLDER
        and not (
            isinstance(stamp, list) and stamp[CHANGED] >= since_ns and is_sibling(path[len(top) :])
        )
    }
