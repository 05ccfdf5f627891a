"""Short ways to describe live flows, and to look at them."""

import http.client
import json
from urllib.parse import urlsplit

from harness import PATIENCE, eventually, node, port


def kind(type, id, requires=(), provides=(), **params):
    ports = {"requires": list(map(port, requires)), "provides": list(map(port, provides))}
    return {"id": id, "type": type, "params": params, **ports}


def formula(id, requires, provides, expression, **details):
    """A node that returns an expression of its inputs on its one output."""
    arguments = ", ".join(port(p)["name"].rpartition(".")[2] for p in requires)
    source = f"def process({arguments}):\n    return {{{port(provides)['name']!r}: {expression}}}"
    return node(id, source, requires, [provides], **details)


class House:
    """A published live flow."""

    def __init__(self, engine, name, nodes, inputs=None):
        self.engine, self.name = engine, name
        self.publish(nodes, inputs)

    def publish(self, nodes, inputs=None):
        self.engine.publish(self.name, nodes, inputs, mode="live")

    def post(self, **values):
        for name, value in values.items():
            self.engine.client.post(f"{self.name}.{name}", value)

    def state(self):
        return self.engine.client.state(self.name)

    def value(self, name):
        return self.state()["values"].get(f"{self.name}.{name}", {}).get("value")

    def node(self, id):
        return next(n for n in self.state()["nodes"] if n["id"] == f"{self.name}.{id}")

    def history(self, name):
        return [point["value"] for point in self.engine.client.history(f"{self.name}.{name}")]

    def reaches(self, **values):
        eventually(lambda: all(self.value(name) == value for name, value in values.items()))

    def error(self, id):
        return eventually(lambda: self.node(id)["error"])

    def hook(self, path, body=None, method="POST"):
        """Call a webhook, with no token."""
        connection = http.client.HTTPConnection(urlsplit(self.engine.url).netloc, timeout=PATIENCE)
        connection.request(method, f"/hooks/{self.name}/{path}", body and json.dumps(body))
        reply = connection.getresponse()
        return reply.status, json.load(reply)
