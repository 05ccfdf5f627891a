"""Each verb of the CLI, against a running engine."""

import json
import subprocess

import pytest

from fluksio.cli import VERBS
from harness import FLUKSIO, PATIENCE, eventually, node, write_files

TRAIN = """
    import os, time, fluksio

    def process(lr, gate):
        print("training at", lr)
        while gate and not os.path.exists(gate):
            time.sleep(0.01)
        if lr < 0:
            raise ValueError("lr is negative")
        weights = fluksio.save_artifact(b"weights %r" % lr, "weights.bin")
        return {"score": lr * 2, "report": {"val": {"loss": lr / 4}}, "weights": weights}
"""


@pytest.fixture
def train(engine, name):
    provides = ["score", "report:record", "weights:artifact"]
    nodes = [node("fit", TRAIN, ["lr", "gate:str"], provides)]
    return engine.publish(name, nodes, {"lr": 0.5, "gate:str": ""})


def printed_json(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout, parse_constant=pytest.fail)


def test_help_lists_every_verb(engine):
    listed = [line.split()[0] for line in engine.cli("--help").stdout.splitlines()[2:]]
    assert set(VERBS) <= set(listed)
    assert engine.cli("--version").stdout.startswith("fluksio 0.")


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_takes_json(engine, verb):
    assert "--json" in engine.cli(verb, "--help").stdout


def test_run_answers_with_the_queued_run(engine, train):
    done = engine.cli("run", train, "--lr", "0.25", "--seed", "7", "--defaults")

    run_id, status, params = done.stdout.split(maxsplit=2)
    assert (done.returncode, status, json.loads(params)) == (0, "queued", {"lr": 0.25, "gate": ""})
    run = engine.client.run(run_id, wait=PATIENCE)
    assert (run["result"]["score"], run["seed"], run["cause"]) == (0.5, 7, "cli")


def test_run_wait_ends_with_the_result(engine, train):
    done = engine.cli("run", train, "--lr=2", "--wait", "--no-cache")

    run_id, status, result = done.stdout.splitlines()[-1].split(maxsplit=2)
    assert (done.returncode, status, json.loads(result)["score"]) == (0, "ok", 4)
    assert engine.client.run(run_id)["no_cache"] is True


def test_json_output_is_strict(engine, train):
    run = printed_json(engine.cli("run", train, "--lr", "inf", "--wait", "--json"))
    assert run["result"]["score"] == "Infinity"


def test_a_failed_run_exits_1_with_its_traceback(engine, train):
    done = engine.cli("run", train, "--lr", "-1", "--wait")

    assert done.returncode == 1
    assert 'raise ValueError("lr is negative")' in done.stderr
    assert f"Node '{train}.fit' failed: ValueError: lr is negative" in done.stderr


def test_draft_runs_the_unpublished_copy(engine, train):
    engine.client.put_source(train, "fit", TRAIN.replace("\n    ", "\n").replace("* 2", "* 10"))

    draft = printed_json(engine.cli("run", train, "--draft", "--wait", "--json"))

    assert (draft["result"]["score"], engine.run(train).result["score"]) == (5, 1)


def test_sweep_submits_every_combination_in_one_group(engine, train):
    words = ["sweep", train, "--param", "lr=1,2", "--seed", "1,2", "--seed", "3", "--json"]

    runs = printed_json(engine.cli(*words))

    expected = [(lr, seed) for lr in (1, 2) for seed in (1, 2, 3)]
    assert [(run["params"]["lr"], run["seed"]) for run in runs] == expected
    assert len({run["group_id"] for run in runs}) == 1


def test_sweep_wait_tabulates_what_varied_beside_the_results(engine, train):
    done = engine.cli("sweep", train, "--param", "lr=1,2", "--wait")

    header, *rows = (line.split() for line in done.stdout.splitlines()[-3:])
    assert header == ["run", "status", "took", "lr", "score", "report.val.loss"]
    assert [row[-3:] for row in rows] == [["1.0", "2", "0.25"], ["2.0", "4", "0.5"]]


def test_retry_group_resubmits_only_what_failed(engine, train):
    done = engine.cli("sweep", train, "--param", "lr=1,-1", "--wait", "--json")
    _, failed = json.loads(done.stdout)
    assert done.returncode == 1
    assert f"fluksio retry --group {failed['group_id']}" in done.stderr

    again = engine.cli("retry", "--group", failed["group_id"][:8], "--wait", "--json")

    assert again.returncode == 1
    assert [run["parent_id"] for run in json.loads(again.stdout)] == [failed["id"]]


def test_retry_takes_a_prefix_and_keeps_inputs_and_seed(engine, train):
    first = engine.run(train, seed=3, lr=4.0)

    run = printed_json(engine.cli("retry", first.id[:8], "--wait", "--json"))

    assert (run["parent_id"], run["seed"], run["result"]["score"]) == (first.id, 3, 8)


def test_an_unfinished_run_stops_retry_and_delete_before_they_change_anything(engine, train):
    ended, going = engine.run(train), engine.client.submit(train, {"gate": "never"})
    eventually(lambda: going.refresh().status == "running")

    for verb in ("retry", "delete"):
        done = engine.cli(verb, ended.id, going.id)
        assert (done.returncode, going.id in done.stderr) == (1, True)

    assert len(engine.client.runs(train)) == 2
    assert engine.cli("cancel", going.id[:8]).stdout.startswith(going.id)
    assert going.wait(PATIENCE).status == "cancelled"


def test_cancel_ends_a_sweep_and_leaves_an_ended_run_alone(engine, train):
    ended = engine.run(train)
    runs = engine.client.sweep(train, [{"params": {"gate": "never"}}] * 6)

    answer = printed_json(engine.cli("cancel", "--group", runs[0]["group_id"][:8], "--json"))

    assert answer == {"count": 6}
    assert {run.wait(PATIENCE).status for run in runs} == {"cancelled"}
    assert engine.cli("cancel", ended.id).stdout == f"{ended.id}  ok  (it had already ended)\n"


def test_runs_lists_newest_first_and_filters(engine, train):
    old, failed, new = engine.run(train), engine.run(train, lr=-1), engine.run(train, 9, lr=3)

    lines = engine.cli("runs", "--flow", train, "--limit", "2").stdout.splitlines()
    ok = printed_json(engine.cli("runs", "--flow", train, "--status", "ok", "--json"))

    assert [line.split()[0] for line in lines] == ["run", new.id, failed.id]
    assert lines[1].endswith('lr=3 gate="" seed=9')
    assert [(run["id"], run["result"]["score"]) for run in ok] == [(new.id, 6), (old.id, 1)]
    assert engine.cli("runs", "--flow", train, "--status", "queued").stdout == "No runs match.\n"


def test_show_and_logs_give_a_run_in_full(engine, train):
    run = engine.run(train, no_cache=True)

    shown = engine.cli("show", run.id[:8]).stdout

    assert "score = 1.0" in shown
    assert "weights = <weights.bin, 11 B>" in shown
    assert printed_json(engine.cli("show", run.id[:8], "--json")) == run.row
    assert engine.cli("logs", run.id[:8]).stdout == f"--- {train}.fit\ntraining at 0.5\n"
    assert engine.cli("logs", run.id, "fit").stdout == "training at 0.5\n"
    assert printed_json(engine.cli("logs", run.id, "--json"))[0]["logs"] == "training at 0.5\n"
    assert f"It has: {train}.fit." in engine.cli("logs", run.id, "fat").stderr


def test_a_folder_is_downloaded_as_one_unless_a_tar_file_is_named(engine, tmp_path):
    write_files(tmp_path, {"saved/inner/weights": "w", "taken": ""})
    source = "import fluksio\ndef process(path): return {'model': fluksio.save_artifact(path)}"
    inputs = {"path:str": str(tmp_path / "saved")}
    run = engine.run(engine.single(source, ["model:artifact"], inputs))

    def download(path):
        return engine.cli("artifacts", run.id, "model", "-o", path, cwd=tmp_path).stderr

    assert (download("copy"), download("copy.tar")) == ("", "")
    assert (tmp_path / "copy/inner/weights").read_text() == "w"
    assert (tmp_path / "copy.tar").read_bytes() == run.download("model")
    assert "Name a new folder" in download("taken")


def test_artifacts_are_listed_and_downloaded(engine, train, tmp_path):
    run = engine.run(train)

    def artifacts(*words):
        return engine.cli("artifacts", run.id[:8], *words, cwd=tmp_path)

    assert artifacts().stdout.splitlines()[1].split()[:2] == [f"{train}.weights", "weights.bin"]
    assert printed_json(artifacts("--json")) == run.artifacts
    assert artifacts("weights", "-o", "-").stdout == "weights 0.5"
    assert printed_json(artifacts(f"{train}.weights", "-o", "a/b", "--json"))["path"] == "a/b"
    assert (tmp_path / "a/b").read_text() == "weights 0.5"
    assert artifacts("weights").returncode == 0
    assert (tmp_path / "weights.bin").read_text() == "weights 0.5"
    assert "weights.bin exists" in artifacts("weights").stderr
    assert f"It has: {train}.weights." in artifacts("model").stderr


def test_delete_removes_a_run_or_a_history(engine, train):
    first, *rest = (engine.run(train) for _ in range(3))

    assert engine.cli("delete", first.id[:8], "zzz").returncode == 1
    assert engine.cli("delete", first.id[:8]).stdout == "deleted 1 run\n"
    assert {run["id"] for run in engine.client.runs(train)} == {run.id for run in rest}
    assert printed_json(engine.cli("delete", "--flow", train, "--json")) == {"count": 2}


def test_status_counts_runs_and_watch_reports_a_change(engine, train):
    def runs_in(lines):
        return next(line.split()[1] for line in lines if line.startswith(train))

    state = printed_json(engine.cli("status", "--json"))
    assert state["url"] == engine.url
    assert [flow["runs"] for flow in state["flows"] if flow["flow"] == train] == [0]
    command = [FLUKSIO, "status", "--watch"]
    with subprocess.Popen(command, env=engine.env, stdout=subprocess.PIPE, text=True) as watch:
        try:
            assert runs_in(watch.stdout) == "0"
            engine.run(train)
            assert runs_in(watch.stdout) == "1"
        finally:
            watch.terminate()


def test_a_secret_is_set_from_standard_input_and_listed_by_name(engine, name):
    source = "def process(key): return {'right': key == 'hunter22'}"
    nodes = [node("check", source, [], ["right:bool"], params={"key": {"$secret": name}})]

    assert engine.cli("secrets", "set", name, input="hunter22\n").stdout == f"set {name}\n"

    assert engine.run(engine.publish(name, nodes)).result == {"right": True}
    assert printed_json(engine.cli("secrets", "--json")) == [name]
    assert engine.cli("secrets", "delete", name).returncode == 0
    assert engine.client.secrets() == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rnu"], "There is no verb 'rnu'"),
        (["run"], "required: flow"),
        (["run", "missing"], "There is no flow 'missing'"),
        (["run", "missing", "--seed", "1,2"], "use `fluksio sweep`"),
        (["run", "missing", "--timeout", "soon"], "'soon' is not a number of seconds"),
        (["show", "zzz"], "There is no run 'zzz'"),
        (["show", ""], "An empty name or id"),
        (["cancel"], "Name either the runs"),
        (["retry"], "Name either the runs"),
        (["runs", "--local", "--url", "unused://"], "Give one"),
    ],
)
def test_bad_input_exits_1_with_one_message(engine, words, message):
    done = engine.cli(*words)

    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error: ")
    assert message in done.stderr


def test_output_piped_to_head_ends_quietly(engine, name):
    chatty = node("talk", "def process():\n    for i in range(100_000): print('line', i)")
    run = engine.run(engine.publish(name, [chatty]))

    script = f"set -o pipefail; '{FLUKSIO}' logs {run.id} talk | head -1"
    done = subprocess.run(["bash", "-c", script], env=engine.env, capture_output=True, text=True)

    assert (done.returncode, done.stdout, done.stderr) == (0, "line 0\n", "")
