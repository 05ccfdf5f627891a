"""A flow sees of another's message what that flow has, and cannot give it another dtype."""

from harness import eventually, node
from living import formula, kind


def test_a_reader_follows_a_flow_that_is_replaced_or_changes_a_dtype(engine, house):
    config = house([], {"limit": 20.0})
    limit = {"name": f"{config.name}.limit", "dtype": "json", "trigger": False}
    reader = house([formula("copy", ["tick", limit], "seen:json", "limit")], {"tick": None})

    def sees(value):
        eventually(lambda: reader.post(tick=1) or reader.value("seen") == value)

    config.post(limit=99)
    sees(99)
    engine.client.delete_flow(config.name)
    config.publish([], {"limit": 5.0})
    sees(5)
    config.post(limit=7)
    sees(7)
    config.publish([], {"limit:str": "abc"})
    sees("abc")


def test_another_flow_cannot_give_a_message_the_wrong_dtype(house):
    owner = house([], {"x": 20.0})
    anything = [f"{owner.name}.x:json"]
    writing = node("write", "def process(go): return {'x': 'hot'}", ["go"], anything)
    other = house([kind("http", "hook", provides=anything, secret="s"), writing], {"go": None})

    other.post(go=1)

    assert other.hook("s", {"x": "hot"})[0] == 422
    assert ("takes a float" in other.error("write"), owner.value("x")) == (True, 20)
    owner.publish([], {"x:str": "cold"})
    other.post(go=2)
    owner.reaches(x="hot")


def test_an_initial_artifact_is_looked_up(engine, house):
    digest = engine.client.upload(b"weights")["digest"]
    size = formula("size", ["q", "model:artifact"], "size", "model['size']")
    home = house([size], {"q": None, "model:artifact": digest})

    home.post(q=1)

    home.reaches(size=7)
    home.publish([size], {"q": None, "model:artifact": "sha256:" + "0" * 64})
    assert "The initial value of" in home.error("size")
