"""Logs and emissions arrive in pieces of any size. Where they are cut must not matter."""

import json
from itertools import pairwise
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from fluksio_core.flows.model import Port
from fluksio_core.runs.emissions import Emissions
from fluksio_core.runs.logs import Log, Masker
from fluksio_core.runtime import runner

CUTS = st.lists(st.integers(0, 300), max_size=12)


def pieces(data, cuts):
    return [data[start:end] for start, end in pairwise([0, *sorted(cuts), None])]


def logged(secrets, parts):
    log = Log(Masker(secrets))
    shown = "".join(map(log.write, parts)) + log.write(b"", last=True)
    return shown, log.text()


@given(
    st.text("abé\r\n", max_size=40),
    st.lists(st.text("abé", min_size=1, max_size=4), max_size=3),
    st.lists(st.integers(0, 50), max_size=20),
)
def test_a_log_is_the_same_however_it_is_cut(text, secrets, cuts):
    shown, kept = logged(secrets, pieces(text.encode(), cuts))
    assert (shown, kept) == logged(secrets, [text.encode()])
    assert not any(secret in shown + "\n" + kept for secret in secrets)


NUMBERS = st.floats() | st.integers(-(2**70), 2**70)


@given(st.lists(st.tuples(st.sampled_from("ab"), NUMBERS | st.text(max_size=3))), CUTS)
def test_emissions_are_the_same_however_the_tape_is_cut(emitted, cuts):
    written, heard = [], {"f.a": [], "f.b": []}
    sender = runner.Call({"ports": ["a", "b"]}, -1, SimpleNamespace(write=written.append))
    for port, value in emitted:
        sender.publish({port: value})
    run = SimpleNamespace(
        engine=SimpleNamespace(hook=SimpleNamespace(node_emitted=lambda **batch: None)),
        flow=SimpleNamespace(name="f"),
        recorder=SimpleNamespace(add_points=lambda series: None),
    )
    ports = [Port(name, name, "json", None, True, 0, True) for name in "ab"]
    emissions = Emissions(
        SimpleNamespace(
            run=run,
            node=SimpleNamespace(name="n", provides=ports),
            announce=lambda port, step, times, values: heard[f"f.{port.name}"].extend(values),
        )
    )
    for piece in pieces(b"".join(written), cuts):
        emissions.feed(piece)
    expected = {f"f.{name}": [value for port, value in emitted if port == name] for name in "ab"}
    assert json.dumps(heard) == json.dumps(expected)
