"""The frames of runners and workers: what is sent is what is read, and nonsense is refused."""

import json
import os
import socket
from contextlib import closing, suppress
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from fluksio_core.runtime import runner
from fluksio_devices.frames import (
    FROM_AGENT,
    FROM_RUNNER,
    Malformed,
    Unsupported,
    read_frame,
    read_hello,
)
from fluksio_live.calls import Spoken

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)
FRAMES = st.dictionaries(st.text(max_size=3), VALUES, max_size=3)
CUTS = st.lists(st.integers(1, 200), max_size=8, unique=True)


def pieces(data, cuts):
    return filter(None, (data[start:end] for start, end in pairwise([0, *sorted(cuts), None])))


def shaped(shapes, **more):
    """Frames with a known `op` and its fields, which hold anything."""
    return st.one_of(
        st.fixed_dictionaries({"op": st.just(op)}, optional=dict.fromkeys(shape, VALUES) | more)
        for op, shape in shapes.items()
    )


@given(st.lists(FRAMES, max_size=4), CUTS)
def test_a_host_reads_a_runner_s_frames_however_they_are_cut(frames, cuts):
    (lifeline, template), (calls, theirs), (log, printing) = (
        *(socket.socketpair() for _ in "12"),
        os.pipe(),
    )
    host, heard = runner.Runner(lifeline, calls, log, runner.Tape(runner.anonymous_file())), []

    with closing(host), template, theirs, open(printing):
        for piece in pieces(b"".join(map(runner.encode, frames)), cuts):
            theirs.sendall(piece)
            heard += host.receive()

    assert json.dumps(heard) == json.dumps(frames)


@given(st.lists(FRAMES, max_size=4), CUTS)
def test_a_live_node_s_yields_are_read_however_they_are_cut(yields, cuts):
    heard = []
    spoken = Spoken(heard.append)

    for piece in pieces("".join(runner.port_json("", y) + "\n" for y in yields).encode(), cuts):
        spoken.feed(piece)

    assert json.dumps(heard) == json.dumps(yields)


@given(FRAMES, st.binary(max_size=20))
def test_a_worker_s_frame_comes_back_with_its_bytes(frame, data):
    decoded = runner.decode(runner.encode(frame) + data)

    assert decoded.pop("data") == data and json.dumps(decoded) == json.dumps(frame)


CHANNEL = st.just("0123456789abcdef/1") | VALUES


@given(
    st.binary(max_size=30)
    | st.text(max_size=10)
    | (VALUES | shaped(FROM_AGENT, channel=CHANNEL, frame=shaped(FROM_RUNNER))).map(runner.encode)
)
def test_whatever_a_worker_sends_is_well_formed_or_refused(message):
    with suppress(Malformed):
        frame = read_frame(message)
        inner = [(frame["frame"], FROM_RUNNER)] if frame["op"] == "frame" else []
        for found, shapes in [(frame, FROM_AGENT), *inner]:
            assert all(isinstance(found[key], kind) for key, kind in shapes[found["op"]].items())


@given(st.dictionaries(st.sampled_from(["agent", "name", "labels", "gpus", "cpus"]), VALUES))
def test_an_incomplete_greeting_is_refused_with_a_reason(hello):
    try:
        read_hello(runner.encode(hello | {"protocol": runner.PROTOCOL}))
    except Unsupported as refusal:
        assert "options are not valid" in str(refusal)
    else:
        raise AssertionError("it lacks fields")
