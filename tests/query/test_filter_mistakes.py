"""A mistake is shown where it is, and what is offered next is right."""

import pytest
from pasts import ask, echo_flow, found, past

from harness import node


@pytest.fixture(scope="module")
def history(engine):
    params = [{"lr": lr, "net": {"act": act, "a b": True}} for lr, act in ((0.1, "é"), (2, "relu"))]
    flow, ids = past(engine, [{"params": p, "result": {"score": 1}, "seed": 3} for p in params])
    engine.client.annotate(ids[0], tags=["best", "old"])
    return flow, ids


@pytest.mark.parametrize(
    ("marked", "said"),
    [
        ("«param.lrr» < 1", "Did you mean `param.lr`?"),
        ("seed = 3 and «score» > 1", "Did you mean `metric.score`?"),
        ("«param.score» > 1", "Did you mean `metric.score`?"),
        ("«param.net» = 1", "Did you mean `param.net.act`?"),
        ('«tags» = "a"', "Did you mean `tag`?"),
        ("«params.lr» = 1", "Did you mean `param.lr`?"),
        ("«stauts» = 1", "Did you mean `status`?"),
        ("«param.zz» = 1", "The fields are"),
        ('name = "😀" or param.lr = «"0.1"»', "`param.lr` holds numbers"),
        ("param.lr = «true»", "holds numbers"),
        ("param.lr in [1, «[2]»]", "holds numbers"),
        ('param.net."a b" = «1»', "Write `true` or `false`"),
        ('param.lr «contains» "1"', "holds numbers, so it takes only"),
        ("draft «<» true", "takes only: =, !=, in, not in"),
        ("param.lr < «nan»", "Nothing is less or greater"),
        ("param.lr < «null»", "`null` goes with"),
        ("name = «null»", '`name` is `""`'),
        ("flow = «train»", 'Put text in quotes: `"train"`'),
        ('status = «"eror"»', 'Did you mean `"error"`?'),
        ('id = «"a"»', "first 4 characters"),
        ('created_at > «"yesterday"»', "holds times"),
        ("created_at > «2h»", "holds times"),
        ("seed > «2h ago»", "`ago` goes with"),
        ('name = «"a\\d"»', "unknown escape"),
        ('name = «"open»', "never closed"),
        ("param.lr <«»", "Expected a value"),
        ("param.lr < «and» seed = 1", "Expected a value"),
        ("param.lr «0».1", "Expected one of"),
        ("(seed = 1«»", "Expected `and`, `or` or `)`"),
        ("seed = 1«)»", "the end of the filter"),
        ("seed = 1 «&»& seed = 2", "Expected `and`"),
        ("seed = 1 and«»", "Expected a condition"),
        ("seed in [1, 2«»", "Expected `,` or `]`"),
        ("«)»", "Expected a condition"),
        ("(" * 10 + "«(»" + "(" * 900 + "seed = 1" + ")" * 911, "at most 10 deep"),
        ("not " * 10 + "«not» seed = 1", "at most 10 deep"),
        ("seed = 1 or " * 20 + "«seed» = 1", "at most 20 conditions"),
        (" " * 2000 + "«seed = 1»", "at most 2000 characters"),
    ],
    ids=lambda text: text.strip()[:30],
)
def test_a_mistake_is_answered_with_its_place(engine, history, marked, said):
    where, start = marked.replace("«", "").replace("»", ""), marked.index("«")
    reply = ask(engine, "/runs", where=where)
    assert reply.status == 422 and said in reply.json["detail"]
    mistake = ask(engine, "/query/assist", where=where).json["mistake"]
    assert reply.json["detail"].startswith(f"At character {start + 1}: {mistake['problem']}\n")
    assert mistake["start"] == start
    assert mistake["end"] >= marked.index("»") - 1


def test_the_cli_puts_a_caret_under_it(engine, history):
    answer = engine.cli("runs", "--where", 'name = "漢"\nor param.lrr < 1')
    assert answer.returncode == 1
    assert answer.stderr.splitlines()[1:] == ['  name = "漢" or param.lrr < 1', " " * 17 + "^" * 9]
    assert "Did you mean `metric.score`?" in engine.cli("runs", "--sort", "scor").stderr


def test_the_largest_filter_is_answered(either):
    flow, ids = past(either, [{"seed": 1}])
    where = "seed != 9 and (seed < 0 or " * 9 + "seed > 0 and not seed = 2" + ")" * 9
    assert found(either, flow, where) == ids
    assert found(either, flow, f"seed in [{'7,' * 990}1]") == ids


def test_the_fixed_fields(engine, history):
    flow, ids = history
    for where, expected in {
        f'id = "{ids[1][:6]}"': ids[1:],
        f'id not in ("{ids[1]}", "ffff0")': ids[:1],
        "group_id = null AND draft == FALSE and status in ['ok']": ids,
        "created_at > 1h ago and not finished_at < 0.5d ago": ids,
        "started_at < 1w ago or duration_ms > 1.5h": [],
        "duration_ms <= 10min and tag = null": ids[1:],
        "name = '' and note != 'it\\'s \"so\"'": ids,
    }.items():
        assert found(engine, flow, where) == expected, where
    moment = engine.client.run(ids[0])["finished_at"]
    assert found(engine, flow, f'finished_at = "{moment}"', since="2020-01-01") == ids
    assert found(engine, flow, "seed = 3", before="2020-01-01") == []


def test_what_a_flow_declares_is_known_before_any_run_has_it(engine, name):
    engine.publish(name, [node("a", "def process(): pass", (), ["fresh", "report:record"])])
    assert (
        found(engine, name, "metric.fresh > 1 or metric.report.f1 = 1", sort="metric.fresh") == []
    )
    echo = echo_flow(engine)
    run = engine.run(echo, x=1)
    assert found(engine, echo, "not metric.fresh > 1 and metric.fresh = null") == [run.id]
    assert found(engine, echo, "metric.fresh contains 'a' or metric.fresh != 1") == []


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("«param.ne|»", ["param.net.act", 'param.net."a b"']),
        ("seed = 1 and («sco|r» > 1", ["metric.score"]),
        ("draft «|»", ["=", "!=", "in", "not in"]),
        ("param.lr«<|»", ["<", "<="]),
        ("param.lr < «|»", ["0.1", "2"]),
        ('param.net.act in ["é", «"re|»', ['"relu"']),
        ("tag = «|»", ['"best"', '"old"']),
        ("status = «c|»", ['"cancelled"']),
        ("seed = 3 «|»", ["and", "or"]),
        ("nothing = «|»", []),
    ],
)
def test_completions(engine, history, marked, expected):
    where = marked.translate(dict.fromkeys(map(ord, "«|»")))
    answer = ask(engine, "/query/assist", where=where, at=marked.index("|") - 1).json
    assert [option["text"] for option in answer["options"]] == expected
    assert (answer["start"], answer["end"]) == (marked.index("«"), marked.index("»") - 2)
