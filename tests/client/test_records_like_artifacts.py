"""A record with the keys `digest` and `size` is shown as the record that it is."""

import pytest

from harness import node


@pytest.mark.parametrize("size", ["large", 3])
def test_show_prints_the_record(engine, name, size):
    source = f"def process():\n    return {{'data': {{'digest': 'abc', 'size': {size!r}}}}}"
    engine.publish(name, [node("describe", source, provides=["data:record"])])
    shown = engine.cli("show", engine.run(name)["id"])
    assert shown.returncode == 0, shown.stderr
    assert 'data = {"digest": "abc", "size": ' in shown.stdout
