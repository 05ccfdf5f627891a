import os

import pytest

from living import House


@pytest.fixture
def house(engine):
    """Publishes live flows, which are deleted after the test."""
    made = []

    def publish(nodes, inputs=None):
        made.append(House(engine, f"house_{os.urandom(4).hex()}", nodes, inputs))
        return made[-1]

    yield publish
    for flow in made:
        engine.http("DELETE", f"/flows/{flow.name}")
