"""A project on disk whose flow is synced once, then edited and run."""

import textwrap

from harness import nodes_of, write_files

FLOW = """
from fluksio import Flow, Port
from {module} import {nodes}

flow = Flow({name!r}, nodes=[{nodes}], inputs=[{inputs}])
"""
HEADER = "import os, subprocess\nfrom pathlib import Path\nfrom fluksio import Port, node\n"


class Project:
    def __init__(self, engine, folder, name):
        self.engine, self.folder, self.name = engine, folder, name

    def write(self, files):
        write_files(self.folder, files)

    def sync(self, files):
        """The files may say NAME for the flow's name."""
        self.write({path: text.replace("NAME", repr(self.name)) for path, text in files.items()})
        done = self.engine.cli("sync", cwd=self.folder)
        assert done.returncode == 0, done.stderr

    def single(self, body, files=None, *, top="", inputs=None, signature=""):
        """A flow of the one node `work`, which returns the JSON value `out`."""
        inputs = inputs or {}
        arguments = ", ".join(filter(None, [*inputs, signature]))
        source = (
            f"{HEADER}{textwrap.dedent(top)}\n"
            f"@node(requires={list(inputs)}, provides=Port('out', 'json'))\n"
            f"def work({arguments}):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        )
        ports = ", ".join(f"Port({key!r}, 'json', initial={v!r})" for key, v in inputs.items())
        flow = FLOW.format(module="nodes", nodes="work", name=self.name, inputs=ports)
        self.sync({"nodes.py": source, "flows.py": flow} | (files or {}))

    def run(self, **arguments):
        run = self.engine.run(self.name, **arguments)
        assert run.status == "ok", run["nodes"]
        return run

    def statuses(self, **arguments):
        return {id: record["status"] for id, record in nodes_of(self.run(**arguments)).items()}

    def hit(self, **arguments):
        run = self.run(**arguments)
        reasons = [n.get("cache_miss") for n in run["nodes"] if n["status"] != "cached"]
        assert reasons == [], reasons
        return run.result.get("out")

    def miss(self, **arguments):
        """The one node's result and why it was executed."""
        run = self.run(**arguments)
        (record,) = run["nodes"]
        assert record["status"] == "ok"
        return run.result["out"], record["cache_miss"]

    def settle(self, **arguments):
        """Execute the one node, see that the next run is a hit, and return the result."""
        result, _ = self.miss(**arguments)
        assert self.hit(**arguments) == result
        return result
