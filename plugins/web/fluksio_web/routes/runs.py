"""Submitting, reading, cancelling, retrying and deleting runs."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any

from flask import Response, g, jsonify
from marshmallow import ValidationError, fields, validate

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema, Whole, is_int64, is_text
from fluksio_core.limits import MAX_SWEEP
from fluksio_core.runs.history import STATUSES, present
from fluksio_core.runs.submissions import Request, sweep_problem
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.queries import ANNOTATIONS, needs_queries, queries_of, taken

MAX_PAGE = 100_000
MAX_WAIT = 60


class Moment(fields.String):
    """An ISO 8601 date or time, in UTC unless it says otherwise."""

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> Any:
        value = super()._deserialize(value, *arguments, **options)
        head, space, tail = value.rpartition(" ")
        if space and ":" in head:
            value = f"{head}+{tail}"  # an offset's unescaped plus arrives as a space
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            raise ValidationError("Not a time such as 2027-01-31 or 2027-01-31T12:00Z.") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class EntrySchema(StrictSchema):
    params = fields.Dict()
    seed = Whole(allow_none=True, validate=is_int64)


class OptionsSchema(StrictSchema):
    draft = fields.Boolean()
    no_cache = fields.Boolean()
    flow_digest = fields.String(validate=[is_text, validate.Length(1, 200)])
    cause = fields.String(validate=[is_text, validate.Length(max=200)])
    idempotency_key = fields.String(allow_none=True, validate=[is_text, validate.Length(1, 200)])
    name = fields.String()
    tags = fields.List(fields.String())
    note = fields.String()


class SubmitSchema(EntrySchema, OptionsSchema):
    pass


class Entries(fields.List[Json]):
    """Refuses an oversized sweep before reading its entries."""

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(value, list) and (problem := sweep_problem(len(value))):
            raise ValidationError(problem)
        return super()._deserialize(value, *arguments, **options)


class SweepSchema(OptionsSchema):
    runs = Entries(fields.Nested(EntrySchema), required=True)


class SelectionSchema(StrictSchema):
    flow = fields.String(validate=is_text)
    status = fields.String(validate=validate.OneOf(STATUSES))
    group = fields.String(validate=is_text)
    since = Moment()
    before = Moment()
    where = fields.String(metadata={"description": "A filter, such as `param.lr < 0.01`."})
    sort = fields.String(metadata={"description": "A field, such as `metric.score`."})
    order = fields.String(validate=validate.OneOf(["asc", "desc"]))


class RunFilterSchema(SelectionSchema):
    limit = fields.Integer(load_default=50, validate=validate.Range(0, MAX_PAGE))
    offset = fields.Integer(load_default=0, validate=validate.Range(0, 2**31 - 1))
    results = fields.Boolean(metadata={"description": "Add each run's result."})


class WaitSchema(StrictSchema):
    wait = fields.Float(
        load_default=0.0,
        validate=validate.Range(min=0),
        metadata={"description": f"Hold the answer until the run ends, for {MAX_WAIT} s at most."},
    )


class FlowHistorySchema(StrictSchema):
    flow = fields.String(required=True)


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    queries, accepted = queries_of(engine), blueprint.accepted

    def annotated(run: Json) -> Json:
        queries.annotate([run])
        return run

    @blueprint.post("/runs/flows/<name>")
    @blueprint.arguments(SubmitSchema)
    @blueprint.alt_response(202, description="The queued run", success=True)
    def submit(body: Json, name: str) -> Response:
        """Submit a run."""
        # The run starts once the answer is out, or the two would take turns at the interpreter.
        waking: list[Callable[[], None]] = []
        given = taken(body, *ANNOTATIONS)
        request = Request(**body, actor=g.actor)
        alongside = queries.alongside(given) if given else None
        run = engine.submissions.submit(name, request, waking.append, alongside)
        accepted([run], bare=not (given or request.idempotency_key))
        reply = jsonify(run)
        reply.status_code = 202
        reply.call_on_close(*waking)
        return reply

    @blueprint.post("/runs/flows/<name>/sweep")
    @blueprint.arguments(SweepSchema)
    @blueprint.alt_response(202, description="The queued runs", success=True)
    def sweep(body: Json, name: str) -> tuple[list[Json], int]:
        """Submit runs that share a group: all of them, or none."""
        entries, given = body.pop("runs"), taken(body, *ANNOTATIONS)
        shared = Request(**body, actor=g.actor)
        alongside = queries.alongside(given) if given else None
        # A large sweep is indexed before it starts, or its own runs would hold up the answer.
        with ExitStack() as waking:
            runs = engine.submissions.sweep(name, entries, shared, alongside, waking.callback)
            return accepted(runs, bare=not (given or shared.idempotency_key)), 202

    @blueprint.get("/limits")
    def get_limits() -> Json:
        """What a client must know before it builds a request: the most runs in a `sweep`."""
        return {"sweep": MAX_SWEEP}

    @blueprint.get("/runs")
    @blueprint.arguments(RunFilterSchema, location="query")
    def list_runs(query: Json) -> list[Json]:
        """Runs, newest first unless they are sorted."""
        if needs_queries(query):
            where, results = query.pop("where", None), query.pop("results", False)
            paging = taken(query, "sort", "order", "limit", "offset")
            rows = engine.history.rows(queries.page(where, query, **paging), missing_ok=True)
            runs = [present(row, results=results) for row in rows]
        else:
            runs = engine.history.page(**query)
        queries.annotate(runs)
        return runs

    @blueprint.get("/runs/overview")
    def overview() -> list[Json]:
        """How many runs each flow has."""
        return engine.history.overview()

    @blueprint.get("/runs/<run>")
    @blueprint.arguments(WaitSchema, location="query")
    def get_run(query: Json, run: str) -> Json:
        """A run with its result, nodes and artifacts."""
        row = engine.control.wait(run, min(query["wait"], MAX_WAIT))
        return annotated(engine.history.detail(row))

    @blueprint.get("/runs/<run>/graph")
    def get_graph(run: str) -> Json:
        """How the nodes were wired in the flow that a run used."""
        flow = engine.catalog.by_digest(engine.history.row(run)["flow_digest"])
        nodes = [
            {
                "id": node.id,
                "requires": [port.name for port in node.requires],
                "provides": [port.name for port in node.provides],
            }
            for node in flow.nodes
        ]
        return {"nodes": nodes, "inputs": list(flow.inputs), "outputs": flow.result_names}

    @blueprint.post("/runs/<run>/cancel")
    def cancel(run: str) -> Json:
        """Cancel a run, unless it has finished."""
        return annotated(present(engine.control.cancel(run)))

    @blueprint.post("/runs/<run>/retry")
    @blueprint.alt_response(202, description="The new run", success=True)
    def retry(run: str) -> tuple[Json, int]:
        """Submit a finished run again, as a new one."""
        return accepted([engine.submissions.retry(run, g.actor)])[0], 202

    @blueprint.post("/runs/groups/<group>/cancel")
    def cancel_group(group: str) -> Json:
        """Cancel the unfinished runs of a sweep."""
        queries.changed(count := engine.control.cancel_group(group))
        return {"count": count}

    @blueprint.post("/runs/groups/<group>/retry")
    @blueprint.alt_response(202, description="The new runs", success=True)
    def retry_group(group: str) -> tuple[list[Json], int]:
        """Submit again the runs of a sweep that have no attempt that is ok or pending."""
        return accepted(engine.submissions.retry_group(group, g.actor)), 202

    @blueprint.delete("/runs/<run>")
    @blueprint.alt_response(204, description="Deleted", success=True)
    def delete_run(run: str) -> tuple[str, int]:
        """Delete a run that is not running."""
        engine.control.delete(run)
        queries.changed(1)
        return "", 204

    @blueprint.delete("/runs")
    @blueprint.arguments(FlowHistorySchema, location="query")
    def delete_runs(query: Json) -> Json:
        """Delete every run of a flow."""
        queries.changed(count := engine.control.delete_flow(query["flow"]))
        return {"count": count, "message": f"Deleted {count} runs of '{query['flow']}'."}
