"""How fast a large artifact is stored, over HTTP and from inside a node."""

import hashlib
import json
import random

from bench import flows
from bench.api import Api
from bench.engine import serving
from bench.flows import Document, Node, port
from bench.measuring import Side, expect, median, timed

MEBIBYTES = 200
# The node holds the stopwatch, so there is no reason to poll hard and disturb it.
PAUSE = 0.05

SOURCE = f"""
import random
import time

import fluksio


def process(x):
    content = random.Random(x).randbytes(2**20) * {MEBIBYTES}
    started = time.perf_counter()
    reference = fluksio.save_artifact(content, "blob.bin")
    return {{"blob": reference, "seconds": time.perf_counter() - started}}
"""
SAVING_NODE = Node("save", SOURCE, "x", [port("blob", "artifact"), port("seconds", "float")])


def upload(side: Side) -> float:
    with serving(side) as engine:

        def sample(x: int) -> float:
            content = content_for(x)
            seconds, reference = timed(lambda: put(engine.api, content))
            check_stored(engine.api, reference, content, download=x == 1)
            return seconds

        return median(side, sample, repeats=5)


def save_in_node(side: Side) -> float:
    with serving(side) as engine:
        flows.publish(engine.api, "saver", [SAVING_NODE])

        def sample(x: int) -> float:
            run = flows.run_to_result(engine.api, "saver", x, PAUSE)
            flows.check_nodes(run)
            check_stored(engine.api, run["result"]["blob"], content_for(x), download=x == 1)
            return float(run["result"]["seconds"])

        return median(side, sample, repeats=5)


def content_for(x: int) -> bytes:
    """The bytes that the node saves. They vary, or the store would only have to hash them."""
    return random.Random(x).randbytes(2**20) * MEBIBYTES


def put(api: Api, content: bytes) -> Document:
    answer = api.exchange("PUT", "/artifacts?name=blob.bin", content, "application/octet-stream")
    return dict(json.loads(answer))


def check_stored(api: Api, reference: Document, content: bytes, *, download: bool) -> None:
    digest = digest_of(content)
    expect("digest", reference["digest"], digest)
    expect("size", reference["size"], len(content))
    if download:
        expect("downloaded bytes", digest_of(api.exchange("GET", f"/artifacts/{digest}")), digest)


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()
