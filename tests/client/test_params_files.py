"""A parameter file is read as its author meant it, or refused with the cause."""

import json
import math

import pytest

from fluksio.cli.inputs import Inputs
from fluksio.cli.params_file import read_params
from fluksio.errors import ClientError
from harness import node, port

INPUTS = ["lr", "steps:int", "tag:str", "fast:bool", "cfg:json"]
SETTINGS = ["fit.dropout", "fit.init:json"]
SAMPLES = {
    "json": '{"lr": 1e-3,\n "steps": 1e4, "tag": "größe", "fit": {"dropout": 0.2}}\n',
    "yaml": "# tuned\nlr: 1e-3\nsteps: 10_000\ntag: größe\nfit.dropout: .2\n",
    "toml": 'lr = 1e-3\nsteps = 10000\ntag = "größe"\n[fit]\ndropout = 0.2\n',
}
MEANT = {"lr": 0.001, "steps": 10_000, "tag": "größe", "fit.dropout": 0.2}
BOMB = "cfg:\n  a0: &a0 [1, 1]\n" + "".join(
    f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


@pytest.fixture
def read(tmp_path):
    def specs(names):
        return [{"spec": port(name) | {"item": None}} for name in names]

    def read(suffix, content):
        path = tmp_path / f"params.{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        inputs = Inputs("f", specs(INPUTS), pytest.fail, lambda: specs(SETTINGS))
        found = read_params(str(path), inputs, (), lists=False)
        return {name: value for name, (value,) in found.items()}

    return read


@pytest.mark.parametrize("suffix", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_each_format_is_read_however_it_was_saved(read, suffix, encoding):
    for newline in ("\n", "\r\n"):
        saved = SAMPLES[suffix].replace("\n", newline).encode(encoding)
        for name in (suffix, suffix.upper(), f"{suffix}.txt", "conf"):
            assert repr(read(name, saved)) == repr(MEANT)


@pytest.mark.parametrize(
    ("suffix", "text", "value"),
    [
        ("yaml", "tag: no", "no"),
        ("yaml", "fast: no", False),
        ("yaml", "fit.init: None", None),
        ("yaml", "fit.init: 'None'", "None"),
        ("yaml", "tag: None", "None"),
        ("yaml", "tag: 1.10", "1.10"),
        ("yaml", "tag: 007", "007"),
        ("yaml", "tag: 2027-01-31", "2027-01-31"),
        ("yaml", "steps: 010", 10),
        ("yaml", "steps: 0x10", 16),
        ("yaml", "lr: 1", 1.0),
        ("yaml", "lr: -.inf", -math.inf),
        ("yaml", "cfg: {on: 1e-3, 1: 'no', t: 12:30}", {"on": 0.001, "1": "no", "t": "12:30"}),
        ("yaml", "cfg: {a: &a {x: 1}, b: {<<: *a, x: 2}}", {"a": {"x": 1}, "b": {"x": 2}}),
        ("toml", "tag = 2027-01-31", "2027-01-31"),
        ("toml", "cfg = {x = inf, y = 1_0.5}", {"x": math.inf, "y": 10.5}),
        ("json", '{"steps": 9007199254740993}', 2**53 + 1),
        ("json", '{"cfg": "12"}', "12"),
        ("json", '{"seed": 7}', 7),
    ],
)
def test_a_value_is_read_by_its_dtype(read, suffix, text, value):
    assert repr(list(read(suffix, text).values())) == repr([value])


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("yaml", "lr: 1\nlr: 2", r'duplicate key "lr" \(line 2'),
        ("json", '{"lr": 1, "lr": 2}', "'lr' is given twice"),
        ("toml", "lr = 1\nlr = 2\n", "not valid TOML.*line 2"),
        ("yaml", "fit.dropout: 1\nfit: {dropout: 2}", "'fit.dropout' is given twice"),
        ("yaml", "cfg: {augment: no}", "could be text or a truth value"),
        ("yaml", "cfg: {clip: None}", "could be text or no value. Write null"),
        ("yaml", "lr: 0,05", "'lr' takes a number"),
        ("yaml", "steps: 10.000", "takes a whole number"),
        ("yaml", "lr: [1, 2]", "Only a sweep or a search"),
        ("yaml", "rl: 1", "no input 'rl'. Its inputs are: lr"),
        ("yaml", "lr: 1\n---\nlr: 2", "a single document.* another document"),
        ("yaml", "cfg: !!python/name:os.getcwd", "not valid YAML"),
        ("yaml", "cfg: &a [*a]", "holds itself"),
        pytest.param("yaml", BOMB, "more than 1000000 values", id="aliases"),
        ("yaml", "lr=0.1", "must hold names"),
        ("toml", "", "It is empty"),
        ("json", '{"cfg": [1e999]}', "not a number that a float holds"),
        ("json", '{"lr": 1,}', "not valid JSON.*line 1"),
        ("yaml", "tag: größe".encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused(read, suffix, text, message):
    with pytest.raises(ClientError, match=f"params.{suffix}: .*{message}"):
        read(suffix, text)


def test_flags_beat_files_and_a_list_is_an_axis_of_a_sweep(engine, name, tmp_path):
    fit = node("fit", "def process(dropout): pass", params={"dropout": 0.0})
    engine.publish(name, [fit], {"lr": 0.1, "steps:int": 1, "sizes:list": []})
    (tmp_path / "a.yaml").write_text("lr: 5\nsteps: 5\nsizes: [1, 2]\nseed: 5")
    (tmp_path / "b.toml").write_text("steps = 6\nfit.dropout = [0.1, 0.2]")
    files = ["--params", "a.yaml", "--params", "b.toml"]

    done = engine.cli("sweep", name, "--lr", "7", *files, "--json", cwd=tmp_path)

    assert [(run["params"], run["seed"]) for run in json.loads(done.stdout)] == [
        ({"lr": 7, "steps": 6, "sizes": [1, 2], "fit.dropout": dropout}, 5)
        for dropout in (0.1, 0.2)
    ]
    assert "gone.json: No such file" in engine.cli("run", name, "--params", "gone.json").stderr


def test_a_node_whose_settings_are_all_commented_out_changes_nothing(read):
    assert read("yaml", "lr: 1\nfit:\n  # dropout: 0.2\n") == {"lr": 1.0}
    with pytest.raises(ClientError, match="no input 'fti'"):
        read("yaml", "fti:\n")
