"""`run`: submits a batch flow. Only the run's id comes back, never what it computes."""

from collections.abc import Iterator

from marshmallow import fields, validate
from sqlalchemy import bindparam, func, select

from fluksio_core.encoding import Json
from fluksio_core.errors import NodeFailed, listing
from fluksio_core.flows.model import Flow, Issue, Node, secret_names
from fluksio_core.flows.schema import StrictSchema, Whole, is_int64, is_name
from fluksio_core.interfaces import Placement
from fluksio_core.runs.calls import ActiveRun, NodeCall
from fluksio_core.runs.history import PENDING
from fluksio_core.runs.submissions import Request
from fluksio_core.store.tables import runs
from fluksio_live.kinds.base import LiveKind, LiveSession, about, port_names

CAUSE = "live"
UNFINISHED = select(func.count().label("count")).where(
    runs.c.status.in_(PENDING), runs.c.cause == CAUSE, runs.c.actor == bindparam("node")
)


class SubmitSettings(StrictSchema):
    flow = fields.String(required=True, validate=is_name, metadata=about("The batch flow."))
    params = fields.Dict(
        load_default=dict, metadata=about("Fixed parameters. An input of the same name beats one.")
    )
    seed = Whole(load_default=None, validate=is_int64)
    no_cache = fields.Boolean(
        load_default=True,
        metadata=about("Execute every node, since the cache cannot see a database or the network."),
    )
    max_pending = Whole(
        load_default=10,
        validate=validate.Range(1, 100_000),
        metadata=about("With this many of its runs unfinished, the node fails and submits none."),
    )


class Submitter(LiveSession):
    def execute(self, call: NodeCall, placement: Placement) -> Json:
        engine, node, settings = self.run.engine, call.node, self.settings(call.node)
        flow = engine.catalog.runnable(settings["flow"], draft=False)
        if flow.mode != "batch":
            raise NodeFailed(f"Flow '{flow.name}' is live. Name a batch flow.")
        (unfinished,) = engine.database.all(UNFINISHED, node=node.name)
        if unfinished["count"] >= settings["max_pending"]:
            raise NodeFailed(
                f"No run was submitted, since {unfinished['count']} of this node's are unfinished. "
                "Wake it less often, or raise `max_pending`."
            )
        given = {k: v for k, v in call.inputs.items() if k in flow.inputs or "." in k}
        waking = [port for port in node.requires if port.port not in given]
        if idle := [port.port for port in waking if not port.trigger]:
            raise NodeFailed(
                f"Flow '{flow.name}' has no input {listing(idle)}, and such a port wakes nothing. "
                f"Its inputs are: {listing(flow.inputs)}."
            )
        params = settings["params"] | given
        request = Request(
            params, settings["seed"], no_cache=settings["no_cache"], cause=CAUSE, actor=node.name
        )
        (run,) = engine.submissions.submit_flow(flow, [request])
        unused = f"; it has no input {listing(port_names(waking))}" if waking else ""
        call.log(f"Submitted run {run['id']} of {flow.name} with {params}{unused}\n".encode())
        return dict.fromkeys(port_names(node.provides), run["id"])


class Submit(LiveKind):
    name = "run"
    title = "Run"
    description = (
        "Submits a batch flow when woken. Inputs that the flow also has are its parameters."
    )
    settings = SubmitSettings()

    def check(self, flow: Flow, node: Node) -> Iterator[Issue]:
        if any(port.dtype != "str" for port in node.provides):
            text = f"Node '{node.id}' provides only the run's id, so its output is a str."
            yield Issue("bad_ports", text, node.id)
        if secret_names(node.settings):
            text = f"Node '{node.id}' would store a secret with each run. Use it in the batch flow."
            yield Issue("secret_in_params", text, node.id)

    def open(self, run: ActiveRun) -> Submitter:
        return Submitter(run)
