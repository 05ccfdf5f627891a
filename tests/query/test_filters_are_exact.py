"""Any filter and any order give what plain Python gives, on either database."""

import json
import math
import operator
import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pasts import ask, found, past

from fluksio_query.keys import key_of

NUMBERS = [0, -0.0, 1, 1.0, -1, 0.1, 5e-324, 2**53, 2**53 + 1, 2.0**53, 2**63, 2**64 + 1, 1e300]
NUMBERS += [-(2**53) - 1, 10**309, -(10**309), math.inf, -math.inf, math.nan]
TEXTS = ["", "a", "A", "ab", "b", "1", "NaN", "100%", "a_b", "a\0b", "\0", "it's", 'a "b"', "\\"]
TEXTS += ["é", "\uffff", "😀", "\ud800", "'; DROP TABLE runs; --", "two\nlines"]
LISTS = [[], [1, 2], [1.0, 2], [True, 2], [[1], 2], ["a", None], [math.nan]]
VALUES = [*NUMBERS, *TEXTS, *LISTS, True, False, None]
# How a filter spells each path, and the keys that lead to it.
PATHS = {
    "param.x": ("params", "x"),
    "param.net.depth": ("params", "net", "depth"),
    "param.fit.dropout": ("params", "fit.dropout"),
    'param."a b%"."\\u0000\'\\""': ("params", "a b%", "\0'\""),
    "metric.val/loss": ("result", "val/loss"),
    "metric.far": ("result", "far"),
}
TAGS = ["best", "be", "b%", "é"]
MIDNIGHT = datetime(2026, 3, 1, tzinfo=UTC)
MOMENTS = [MIDNIGHT + timedelta(microseconds=n) for n in (-1, 0, 1, 86_399_999_999, 86_400_000_000)]
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def kind(value):
    return float if type(value) is int else type(value)


def same(a, b):
    if kind(a) is kind(b) is list:
        return len(a) == len(b) and all(map(same, a, b))
    return kind(a) is kind(b) and (a == b or (a != a and b != b))


def on_value(draw):
    path, how = draw.choice(list(PATHS)), draw.choice(["equal", "member", "order", "search"])
    if how == "order":
        word, value = draw.choice(list(ORDERINGS)), draw.choice(NUMBERS[:-1] + TEXTS)
        test = lambda held: kind(held) is kind(value) and ORDERINGS[word](held, value)  # noqa: E731
    elif how == "search":
        word, value = draw.choice(["contains", "startswith"]), draw.choice([*TEXTS, "%", "_"])
        search = operator.contains if word == "contains" else str.startswith
        test = lambda held: type(held) is str and search(held, value)  # noqa: E731
    else:
        word = draw.choice(["=", "!="] if how == "equal" else ["in", "not in"])
        values = draw.sample(VALUES, 1 if how == "equal" else draw.randrange(4))
        value = values[0] if how == "equal" else values

        def test(held):
            equal = any(same(held, other) for other in values)
            return equal if word in ("=", "in") else held is not None and not equal

    return f"{path} {word} {json.dumps(value)}", lambda run: test(run[path])


def on_tag(draw):
    tag = draw.choice([*TAGS, "b", "be\0best"])
    word, test = draw.choice(
        [
            ("=", lambda tags: tag in tags),
            ("!=", lambda tags: tag not in tags),
            ("contains", lambda tags: any(tag in held for held in tags)),
            ("startswith", lambda tags: any(held.startswith(tag) for held in tags)),
        ]
    )
    return f"tag {word} {json.dumps(tag)}", lambda run: test(run["tags"])


def on_time(draw):
    word, compare = draw.choice([*ORDERINGS.items(), ("=", operator.eq), ("!=", operator.ne)])
    moment, ahead = draw.choice(MOMENTS), timedelta(hours=2)
    if draw.random() < 0.5:
        day = moment.date()
        return f"created_at {word} {day}", lambda run: compare(run["created"].date(), day)
    local = (moment + ahead).isoformat().replace("+00:00", "+02:00")
    return f'created_at {word} "{local}"', lambda run: compare(run["created"], moment)


def any_filter(draw, depth):
    """Its text, and the same as a function of a run."""
    shape = draw.choice(["condition", "not", "and", "or", "mixed"]) if depth else "condition"
    if shape == "condition":
        return draw.choice([on_value] * 6 + [on_tag, on_time])(draw)
    (a, first), (b, second) = any_filter(draw, depth - 1), any_filter(draw, depth - 1)
    c, third = any_filter(draw, 0)
    return {
        "not": (f"not {a}", lambda run: not first(run)),
        "and": (f"({a} and {b})", lambda run: first(run) and second(run)),
        "or": (f"({a} OR {b})", lambda run: first(run) or second(run)),
        "mixed": (
            f"({a} or not {b} and {c})",
            lambda run: first(run) or (not second(run) and third(run)),
        ),
    }[shape]


@pytest.fixture(scope="module")
def history(either):
    draw, runs, changes = random.Random(7), [], []
    for number in range(3 * len(VALUES)):
        run = {"created": draw.choice(MOMENTS), "tags": draw.sample(TAGS, draw.randrange(3))}
        change = {"params": {}, "result": {}, "created_at": run["created"].timestamp()}
        if not number:  # so many fields that the results are on another page of the index
            change["result"] = {f"class_{n}": n for n in range(200)}
        for path, (*parents, key) in PATHS.items():
            run[path] = None
            if number and draw.random() < 0.85:
                record = change
                for parent in parents:
                    record = record.setdefault(parent, {})
                run[path] = record[key] = draw.choice(VALUES)
        runs.append(run)
        changes.append(change)
    flow, ids = past(either, changes)
    for run, run_id in zip(runs, ids, strict=True):
        run["id"] = run_id
        if run["tags"]:
            either.client.annotate(run_id, tags=run["tags"])
    return flow, runs


def test_a_filter_keeps_the_runs_that_python_keeps(either, history):
    (flow, runs), draw, sizes = history, random.Random(11), set()
    for number in range(300):
        where, test = any_filter(draw, number % 3)
        if len(where) <= 2000:
            expected = [run["id"] for run in runs if test(run)]
            assert found(either, flow, where) == expected, where
            sizes.add(len(expected))
    assert len(sizes) > 50


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_an_order_is_numbers_then_text_then_nan_then_none_as_in_the_table(either, history, order):
    flow, runs = history
    where = f"not param.x in {json.dumps([*LISTS, True, False])}"
    newest = [run for run in runs[::-1] if kind(run["param.x"]) not in (list, bool)]
    expected = []
    for wanted in (float, str):
        some = [r for r in newest if kind(x := r["param.x"]) is wanted and x == x]
        expected += sorted(some, key=lambda run: run["param.x"], reverse=order == "desc")
    expected += [run for run in newest if run["param.x"] != run["param.x"]]
    expected += [run for run in newest if run["param.x"] is None]
    ids, query = [run["id"] for run in expected], {"sort": "param.x", "order": order}

    assert found(either, flow, where, **query)[::-1] == ids
    assert found(either, flow, where, **query, offset=30)[::-1] == ids[30:]
    assert [row["id"] for row in either.client.export_runs(flow, where=where, **query)] == ids
    table = ask(either, "/runs/table", flow=flow, where=where, limit=1000, **query).json
    assert ([run["id"] for run in table["runs"]], table["total"]) == (ids, len(ids))


NEAR_A_FLOAT = st.builds(
    lambda base, step: int(base) + step,
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-300, 300),
)
ANY_NUMBER = st.floats(allow_nan=False) | NEAR_A_FLOAT | st.integers(-(10**320), 10**320)


@given(ANY_NUMBER, ANY_NUMBER, st.integers(-300, 300))
def test_keys_compare_as_their_numbers_do(a, b, step):
    for other in (b, a + step):
        assert (key_of(a) < key_of(other), key_of(a) == key_of(other)) == (a < other, a == other)
