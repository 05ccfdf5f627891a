"""An export holds every row and value, typed, by each door and in each format."""

import csv
import io
import json
import math
import subprocess

import pandas as pd
import pyarrow.parquet as parquet
import pytest
from histories import copies, echoes, sweep

from harness import FLUKSIO, PATIENCE, stream

TRAIN = """
def process(lr, net):
    for loss in (lr, float("nan"), -float("inf"), -0.25):
        yield {"loss": loss, "m": {'a,"b],[},{': 1}}
    return {"final": {"loss": -lr, "spread": float("nan"), "steps": 4, "by": "hand"}}
"""
FIXED = [
    *("id", "flow", "status", "created_at", "started_at", "finished_at", "duration_ms", "seed"),
    *("group_id", "parent_id", "code_digest", "origin_commit"),
]
FINAL = ["metric.final.loss", "metric.final.spread", "metric.final.steps"]


def trained(engine):
    """A flow's name and its two runs, newest first."""
    provides = [stream("loss"), stream("m:record"), "final:record"]
    name = engine.single(TRAIN, provides, {"lr": 1e-5, "net:record": {}})
    nets = [{"depth": 2, "act": "relu", "bias": True}, {"depth": 10, "act": "relu", "bias": False}]
    return name, sweep(engine, name, [{"params": {"net": net}, "seed": 7} for net in nets])[::-1]


def csv_rows(reply):
    assert reply.status == 200, reply.body
    return list(csv.DictReader(io.StringIO(reply.body.decode(), newline="")))


def test_the_long_table_has_a_row_per_run_series_and_step(either):
    name, runs = trained(either)
    rows = either.client.export_metrics(flow=name)
    expected = [{"run": run.id} | point for run in runs for point in run.metrics()]
    assert json.dumps(rows, sort_keys=True) == json.dumps(expected, sort_keys=True)
    assert list(rows[0]) == ["run", "name", "step", "ts", "value"] and len(rows) == 16
    assert math.isnan(rows[1]["value"])
    as_csv = either.http("GET", f"/runs/export/metrics?flow={name}").body
    frame = pd.read_csv(io.BytesIO(as_csv), dtype={"run": str})
    pd.testing.assert_frame_equal(frame, pd.DataFrame(rows), rtol=1e-15, atol=0)
    strict = either.http("GET", f"/runs/export/metrics?ids={runs[0].id}&name=loss&format=jsonl")
    values = [json.loads(line)["value"] for line in strict.body.splitlines()]
    assert values == [1e-5, "NaN", "-Infinity", -0.25]
    thinned = either.client.export_metrics(ids=runs[:1], name="loss", stride=3)
    assert [row["step"] for row in thinned] == [0, 3]


def test_the_wide_table_follows_inputs_and_results_leaf_by_leaf(either):
    name, runs = trained(either)

    def columns(**chosen):
        found = list(either.client.export_runs(flow=name, **chosen)[0])
        assert found[: len(FIXED)] == FIXED
        return found[len(FIXED) :]

    varied = ["param.net.bias", "param.net.depth"]
    assert columns(metrics="final") == varied + FINAL
    assert columns()[:6] == varied + FINAL + ["metric.loss"]
    assert columns(params="*", metrics="loss")[:4] == ["param.lr", "param.net.act", *varied]
    assert columns(params="lr,none", metrics="final.by") == [
        *("param.lr", "param.none", "metric.final.by")
    ]
    row = either.client.export_runs(flow=name)[0]
    assert (row["id"], row["param.net.depth"], row["metric.final.loss"]) == (runs[0].id, 10, -1e-5)
    assert math.isnan(row["metric.final.spread"])


def test_selectors_narrow_each_other(either):
    name, (first, second) = echoes(either, [1, 2])
    third = either.run(name, x=3)

    def chosen(**selectors):
        return [row["id"] for row in either.client.export_runs(**selectors)]

    assert chosen(group=first["group_id"][:8]) == [second.id, first.id]
    assert chosen(ids=[first.id, third.id[:10], first.id]) == [third.id, first.id]
    assert chosen(ids=[first.id, third.id], since=third["created_at"]) == [third.id]
    assert chosen(flow=name, until=third["created_at"]) == [second.id, first.id]
    assert chosen(flow=name, status="error") == []
    assert either.http("GET", "/runs/export/metrics?ids=gone").status == 404
    for body in ({"since": 5}, {"flow": "\0"}, {"ids": [1]}, {"format": "parquet"}):
        assert either.http("POST", "/runs/export/runs", body).status == 422


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(engine):
    cells = [
        *((text, text) for text in ("a,b", 'say "hi"', "two\nlines\r", "<script>", "é")),
        *((text, f"'{text}") for text in ("=1+1", "+1", "-5", "@sum", "\t=1", " =1")),
        *((-5, "-5"), (1e-5, "1e-05"), (2**70, str(2**70)), ([1, "a"], '[1,"a"]'), (None, "")),
    ]
    name, _ = echoes(engine, [value for value, _ in cells])
    rows = csv_rows(engine.http("GET", f"/runs/export/runs?flow={name}"))
    assert [row["param.x"] for row in rows[::-1]] == [cell for _, cell in cells]
    rows = engine.client.export_runs(flow=name)
    assert [row["param.x"] for row in rows[::-1]] == [value for value, _ in cells]


def test_an_empty_choice_does_not_export_every_run(engine):
    name, (run,) = echoes(engine, [1])
    assert engine.client.export_runs(ids=[]) == engine.client.export_metrics(ids=iter([])) == []
    assert [row["id"] for row in engine.client.export_runs(name, ids=())] == [run.id]
    for flag in ("--run", "--group"):
        refused = engine.cli("export", "runs", flag, "")
        assert (refused.returncode, refused.stdout) == (1, "") and flag in refused.stderr


def test_more_ids_than_a_statement_takes_give_the_full_answer(either):
    _, (run,) = echoes(either, [1])
    ids = copies(either, run, 66_000 if either.database else 33_000)
    assert [row["id"] for row in either.client.export_runs(ids=ids)] == ids[::-1]
    address = f"/runs/export/runs?ids={','.join(ids[:3000])}"
    assert len(csv_rows(either.http("GET", address))) == 3000


def test_the_format_follows_the_extension_and_parquet_is_typed(engine, tmp_path):
    name, runs = trained(engine)
    for table, file in [("metrics", "m.jsonl"), ("metrics", "m.parquet"), ("runs", "r.parquet")]:
        done = engine.cli("export", table, "--flow", name, "-o", tmp_path / file)
        assert done.returncode == 0, done.stderr
    rows = engine.client.export_metrics(flow=name)
    lines = (tmp_path / "m.jsonl").read_text().splitlines()
    assert json.dumps(list(map(json.loads, lines))) == json.dumps(rows)
    assert json.dumps(parquet.read_table(tmp_path / "m.parquet").to_pylist()) == json.dumps(rows)
    wide = parquet.read_table(tmp_path / "r.parquet")
    types = {
        "parent_id": "string",
        "created_at": "timestamp[us, tz=UTC]",
        "seed": "int64",
        "param.net.bias": "bool",
        "param.net.depth": "int64",
        "metric.final.spread": "double",
    }
    assert {column: str(wide[column].type) for column in types} == types
    assert wide["id"].to_pylist() == [run.id for run in runs]
    assert wide["metric.final.spread"].null_count == 0


def test_a_parquet_column_of_several_kinds_is_text(engine, tmp_path):
    name, _ = echoes(engine, [1, "a", [2], None])
    engine.cli("export", "runs", "--flow", name, "-o", tmp_path / "r.parquet")
    assert parquet.read_table(tmp_path / "r.parquet")["param.x"].to_pylist() == [
        *(None, "[2]", "a", "1")
    ]


def test_list_names_what_can_be_chosen(engine):
    name, runs = trained(engine)
    listed = engine.cli("export", "metrics", "--run", runs[0].id, runs[1].id, "--list").stdout
    assert listed.splitlines() == [f"{name}.loss", f'{name}.m.a,"b],[}},{{']
    assert "param.net.act" in engine.cli("export", "runs", "--flow", name, "--list").stdout.split()


@pytest.mark.parametrize("flags", [["--run", "gone"], ["--stride", "2"], ["--since", "soon"]])
def test_a_failed_export_leaves_the_last_file(engine, tmp_path, flags):
    (tmp_path / "runs.csv").write_text("earlier")
    done = engine.cli("export", "runs", *flags, "-o", tmp_path / "runs.csv")
    assert done.returncode == 1 and done.stderr.startswith("error: ")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.fixture
def long_export(serve):
    """An engine, and a command that is part of the way through more than any buffer holds."""
    engine = serve()
    source = "def process():\n    yield from ({'loss': step / 7} for step in range(500_000))"
    engine.run(engine.single(source, [stream("loss")]))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([FLUKSIO, "export", "metrics"], env=engine.env, **pipes) as command:
        assert command.stdout.readline() == b"run,name,step,ts,value\r\n"
        yield engine, command


def test_a_long_series_spans_row_groups(engine, tmp_path):
    source = "def process():\n    yield from ({'m': {'a\\nb': n / 7}} for n in range(120_000))"
    run = engine.run(engine.single(source, [stream("m:record")]))
    engine.cli("export", "metrics", "--run", run.id, "-o", tmp_path / "m.parquet")
    file = parquet.ParquetFile(tmp_path / "m.parquet")
    assert file.num_row_groups > 1
    assert file.read()["value"].to_pylist() == [step / 7 for step in range(120_000)]


def test_an_export_piped_to_head_ends_quietly(long_export):
    _, command = long_export
    command.stdout.close()
    assert (command.stderr.read(), command.wait(PATIENCE)) == (b"", 0)


def test_an_export_that_is_cut_short_fails(long_export):
    engine, command = long_export
    engine.stop()
    _, complaint = command.communicate(timeout=PATIENCE)
    assert command.returncode == 1 and b"cannot be reached" in complaint
