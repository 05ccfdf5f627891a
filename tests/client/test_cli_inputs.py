"""A value on the command line is read as meant, or refused with the cause."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fluksio.cli.flags import Flags
from fluksio.cli.inputs import Inputs
from fluksio.errors import ClientError
from harness import node, port, write_files

DTYPES = {"lr": "float", "steps": "int", "my_flag": "bool", "tag": "str", "cfg": "json"}
INITIAL = {"lr": 0.1, "steps": 1, "my_flag": False, "tag": "a", "cfg": {}}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def echo(engine):
    inputs = {f"{name}:{dtype}": INITIAL[name] for name, dtype in DTYPES.items()}
    engine.publish("echo", [node("idle", "def process(): pass")], inputs)
    return lambda verb, *words: engine.cli(verb, "echo", *words, "--json")


def read(dtype, text, *, sweep=False):
    dtype, _, item = dtype.partition(" of ")
    inputs = Inputs("f", [{"spec": port(f"x:{dtype}") | {"item": item or None}}], pytest.fail)
    values = inputs.read(Flags([], set()), [f"x={text}"], lists=sweep)["x"]
    return values if sweep else values[0]


def same(one, other):
    """Equal in type as well, since True == 1 == 1.0."""
    return repr(one) == repr(other)


@pytest.mark.parametrize(
    ("words", "changed"),
    [
        (["--lr", "1e-3", "--steps", "1e4"], {"lr": 0.001, "steps": 10_000}),
        (
            ["--lr", "-0.5", "--my-flag", "--tag", "007"],
            {"lr": -0.5, "my_flag": True, "tag": "007"},
        ),
        (["--lr", "-1e-3", "--my_flag", "False"], {"lr": -0.001}),
        (["--lr=0.05", "--tag=--a=b,c"], {"lr": 0.05, "tag": "--a=b,c"}),
        (["--cfg", '{"a":1}', "--tag", ""], {"cfg": {"a": 1}, "tag": ""}),
        (["--param", "steps=3", "my-flag=yes"], {"steps": 3, "my_flag": True}),
    ],
)
def test_flags_are_read_by_the_declared_dtype(echo, words, changed):
    assert same(json.loads(echo("run", *words).stdout)["params"], INITIAL | changed)


def test_a_sweep_list_may_have_spaces_and_json(echo):
    done = echo("sweep", "--param", "lr=0.1, 0.3", "--param", 'cfg={"a": 1, "b": 2},[3, 4]')

    assert [(run["params"]["lr"], run["params"]["cfg"]) for run in json.loads(done.stdout)] == [
        (lr, cfg) for lr in (0.1, 0.3) for cfg in ({"a": 1, "b": 2}, [3, 4])
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "--rl", "1"], "no input 'rl'. Its inputs are: lr, steps"),
        (["run", "--ste", "1"], "no input 'ste'"),
        (["run", "--steps", "1.5"], "'steps' takes a whole number"),
        (["run", "--lr"], "--lr needs a value"),
        (["run", "--lr", "1", "--lr", "2"], "'lr' is given twice"),
        (["sweep", "--lr", "0.1,0.3"], "--param lr=A,B"),
        (["sweep", "--param", "lr=0.1,", "0.3"], "0.3"),
        (["sweep", "--param", "lr"], "takes NAME=VALUE"),
        (["sweep", "--param", "steps=1,x"], "not 'x'"),
    ],
)
def test_a_doubtful_command_line_submits_nothing(engine, echo, words, message):
    before = len(engine.client.runs("echo", 500))

    done = echo(*words)

    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
    assert len(engine.client.runs("echo", 500)) == before


def test_an_input_named_like_a_flag_of_the_verb_is_never_taken_for_it(engine, name, tmp_path):
    source = f"""
        from fluksio import Flow, Port, node

        @node
        def idle(): pass

        inputs = [Port("timeout", initial=1), Port("url", str, initial="")]
        Flow("{name}", nodes=[idle], inputs=inputs)
    """
    write_files(tmp_path, {"flows.py": source})

    def run(*words):
        return engine.cli("run", name, *words, "--json", cwd=tmp_path)

    assert "Write --param timeout=VALUE" in run("--timeout", "5").stderr
    assert "Write --param url=VALUE" in run("--url", "ftp://").stderr
    for flag in ("--wait-timeout", "--timeout"):
        ended = json.loads(run("--param", "timeout=5", flag, "60").stdout)
        assert (ended["status"], ended["params"]["timeout"]) == ("ok", 5)
    assert "Write --param timeout=VALUE" in run("--no-sync", "--timeout", "5").stderr


def test_an_input_keeps_a_flag_that_the_verb_also_offers(engine, name):
    words = ("name", "tag", "note", "set", "params")
    engine.publish(name, [node("idle", "def process(): pass")], {f"{w}:str": "" for w in words})

    done = engine.cli("run", name, *(f"--{word}=my {word}" for word in words), "--json")

    assert json.loads(done.stdout)["params"] == {word: f"my {word}" for word in words}


def test_a_file_given_for_an_artifact_input_is_uploaded(engine, name, tmp_path):
    source = """
        import fluksio

        def process(data):
            return {"text": open(fluksio.load_artifact(data)).read()}
    """
    engine.publish(
        name, [node("read", source, ["data:artifact"], ["text:str"])], {"data:artifact": None}
    )
    (tmp_path / "data.csv").write_text("a,b")

    done = engine.cli("run", name, "--data", "data.csv", "--wait", "--json", cwd=tmp_path)

    assert json.loads(done.stdout)["result"] == {"text": "a,b"}
    assert "takes a file" in engine.cli("run", name, "--data", "gone.csv").stderr


@pytest.mark.parametrize(
    ("dtype", "text", "value"),
    [
        ("int", "1_000", 1000),
        ("int", "2.5e3", 2500),
        ("int", "9007199254740993", 2**53 + 1),
        ("float", "0e5", 0.0),
        ("float", "-inf", float("-inf")),
        ("bool", "OFF", False),
        ("json", "adam", "adam"),
        ("json", "False", False),
        ("list of int", "64, 32", [64, 32]),
        ("list of str", '"a,b",c', ["a,b", "c"]),
        ("list", "[1, null]", [1, None]),
    ],
)
def test_a_value_is_read_as_meant(dtype, text, value):
    assert same(read(dtype, text), value)


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        ("int", "10.000"),
        ("int", "1e-1"),
        ("int", "true"),
        ("int", "1,000"),
        ("float", "0,05"),
        ("float", "1e999"),
        ("float", "1e-999"),
        ("float", "1,,2"),
        ("bool", "maybe"),
        ("json", "{'a': 1}"),
        ("json", "[1e999]"),
        ("record", "{a: 1}"),
    ],
)
@pytest.mark.parametrize("sweep", [False, True])
def test_a_value_that_could_be_misread_is_refused(dtype, text, sweep):
    with pytest.raises(ClientError, match=r"'x'|x="):
        read(dtype, text, sweep=sweep)


def test_an_open_bracket_does_not_swallow_the_rest_of_a_list():
    with pytest.raises(ClientError, match="double quotes"):
        read("str", "a(,b", sweep=True)


@given(st.lists(st.floats(), min_size=1), st.sampled_from([",", ", "]))
def test_floats_survive_a_sweep_list(values, comma):
    assert same(read("float", comma.join(map(repr, values)), sweep=True), values)


@given(st.integers(), st.integers(0, 30))
def test_a_whole_number_with_an_exponent_is_exact(digits, exponent):
    assert same(read("int", f"{digits}e{exponent}"), digits * 10**exponent)


@given(st.text())
def test_a_string_is_taken_as_typed(text):
    assert read("str", text) == text


@given(st.lists(JSON, min_size=1, max_size=3))
def test_json_values_survive_a_sweep_list(values):
    assert same(read("json", ",".join(map(json.dumps, values)), sweep=True), values)


@given(
    st.sampled_from([("int", int), ("float", float), ("bool", bool), ("list of int", list)]),
    st.text('0123456789+-._,e "[]{}nai', max_size=8),
)
def test_any_text_gives_the_dtype_or_a_message(kind, text):
    try:
        values = read(kind[0], text, sweep=True)
    except ClientError as error:
        assert "'x'" in str(error) or "x=" in str(error)
    else:
        assert {type(value) for value in values} == {kind[1]}


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        (".5", 0.5),
        ("-inf", float("-inf")),
        ("3", 3),
        ("1.0", 1.0),
        ("none", "none"),
        ('"007"', "007"),
        ("[1, 2]", [1, 2]),
        ("007", "digits as text"),
        ("1e-3,1e-2", "fluksio sweep"),
    ],
)
def test_a_setting_that_is_none_takes_numbers_as_people_write_them(text, meant):
    settings = [{"spec": {"name": "fit.decay", "dtype": "json", "item": None}}]
    inputs = Inputs("f", [], pytest.fail, lambda: settings)
    if text in ("007", "1e-3,1e-2"):
        with pytest.raises(ClientError, match=meant):
            inputs.value("fit.decay", text)
    else:
        assert repr(inputs.value("fit.decay", text)) == repr(meant)
        assert repr(inputs.values("fit.decay", f"{text},1")) == repr([meant, 1])
