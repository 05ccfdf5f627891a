"""Flows declared in Python: their documents, and their nodes as plain functions."""

import hashlib
from collections import Counter, UserString
from pathlib import Path

import pytest

from fluksio import Flow, Port, emit, load_artifact, node, save_artifact, use
from fluksio.errors import SyncError


@node(requires="rows", provides=Port("data", "artifact"))
def prepare(rows):
    return save_artifact(b"x" * rows, "data.txt", "text/plain")


@node(
    requires=["data", Port("learning_rate", port="lr")],
    provides=[Port("loss", stream=True, interval=0.5), Port("sizes", list, item=int)],
    id="fit",
    title="Fit",
    settings={"key": {"$secret": "token"}},
    timeout=30,
    device="gpu",
    device_policy="prefer",
    cache=False,
    resources={"gpus": 1},
)
def train(data, lr, key=None, epochs=2):
    emit(loss=lr)
    return {"sizes": [Path(load_artifact(data)).stat().st_size] * epochs}


@node(requires="x", provides="y")
def scale(x, by=2):
    return x * by


def ports(entries):
    return [(entry["name"], entry["port"], entry["dtype"]) for entry in entries]


def test_a_document_holds_what_was_declared():
    inputs = [Port("rows", "int", initial=3), "learning_rate"]
    flow = Flow("study", nodes=[prepare, train], inputs=inputs, outputs="sizes", title="Study")

    document = flow.document()

    first, second = document["nodes"]
    assert (document["name"], document["title"], document["mode"]) == ("study", "Study", "batch")
    assert document["outputs"] == ["sizes"]
    assert [(i["spec"]["dtype"], i["initial"]) for i in document["inputs"]] == [
        ("int", 3),
        ("float", None),
    ]
    assert (first["id"], ports(first["requires"])) == ("prepare", [("rows", "rows", "int")])
    assert ports(second["requires"]) == [
        ("data", "data", "artifact"),
        ("learning_rate", "lr", "float"),
    ]
    loss, sizes = second["provides"]
    assert (loss["stream"], loss["interval"], sizes["dtype"], sizes["item"]) == (
        True,
        0.5,
        "list",
        "int",
    )
    expected = {
        "id": "fit",
        "title": "Fit",
        "params": {"epochs": 2, "key": {"$secret": "token"}},
        "timeout": 30,
        "device": "gpu",
        "device_policy": "prefer",
        "cache": False,
        "resources": {"gpus": 1},
    }
    assert {key: second[key] for key in expected} == expected


def test_use_rewires_a_copy_and_leaves_the_node_alone():
    again = use(scale, id="again", wire={"x": "y", "y": "z"}, by=10)

    first, second = Flow("twice", nodes=[scale, again], inputs="x").document()["nodes"]

    assert ports(first["requires"] + first["provides"]) == [
        ("x", "x", "float"),
        ("y", "y", "float"),
    ]
    assert ports(second["requires"] + second["provides"]) == [
        ("y", "x", "float"),
        ("z", "y", "float"),
    ]
    assert (first["params"], second["params"]) == ({"by": 2}, {"by": 10})
    assert (scale(1), again(1)) == (2, 10)


def test_each_declaration_of_one_function_stands():
    def times(x, k=1):
        return x * k

    def flow_with(k):
        node(requires="x", provides="y", settings={"k": k})(times)
        return Flow("f", nodes=[times], inputs="x")

    small, big = (node(requires="x", provides="y", settings={"k": k})(times) for k in (2, 100))
    flows = [Flow("f", nodes=[each], inputs="x") for each in (small, big)]
    flows += [flow_with(3), flow_with(4)]

    assert [flow.document()["nodes"][0]["params"]["k"] for flow in flows] == [2, 100, 3, 4]


def test_a_bound_method_is_a_node_and_a_dtype_may_be_generic():
    split = node(provides=Port("words", list[str]))(UserString("a b").split)
    guess = node(provides=Port("counts", dict[str, int]))(Counter("ab").copy)

    (first, second) = Flow("f", nodes=[split, guess]).nodes
    (words,), (counts,) = first.declaration["provides"], second.declaration["provides"]
    assert (words["dtype"], words["item"], counts["dtype"]) == ("list", "str", "record")
    assert (first(), second()) == (["a", "b"], {"a": 1, "b": 1})


def test_nodes_are_plain_functions_with_emit_and_artifacts():
    data = prepare(3)

    assert data == {
        "digest": "sha256:" + hashlib.sha256(b"xxx").hexdigest(),
        "size": 3,
        "media_type": "text/plain",
        "name": "data.txt",
    }
    Path(load_artifact(data)).write_text("a change to one copy")
    assert train(data, 0.1) == {"sizes": [3, 3]}


def test_a_folder_is_an_artifact_outside_a_node(tmp_path):
    (tmp_path / "layers").mkdir()
    (tmp_path / "layers/first").write_text("weights")

    assert Path(load_artifact(save_artifact(tmp_path)), "layers/first").read_text() == "weights"


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Flow("f", nodes=[ports]), "ports is not a node"),
        (lambda: use(scale, wire={"z": "a"}), "no port 'z' to wire. Its ports are: x, y"),
        (lambda: node(requires=[3]), "a name or a Port, not 3"),
        (lambda: node("x"), "takes its options by name"),
        (lambda: Flow("f", nodes=[use(scale, bye=1)]).document(), "argument 'bye'"),
        (lambda: Flow("f", nodes=[node(id="n")(lambda x: x)]).document(), "argument: 'x'"),
        (lambda: Flow("f", nodes=[use(scale, by=object())]).document(), "cannot be stored"),
        (lambda: Flow("f", nodes=[use(scale, by={0: 1})]).document(), "keys into text"),
        (lambda: Flow("f", nodes=[node(lambda: 1)]).document(), "Give the node an `id`"),
    ],
)
def test_a_wrong_declaration_is_refused_with_its_cause(declare, message):
    with pytest.raises(SyncError, match=message):
        declare()
