"""The routes under /workers: for admins, and the few that a worker's own token opens."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from flask import Response, g, request
from marshmallow import fields
from werkzeug.exceptions import Forbidden, Unauthorized

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import NotFound
from fluksio_core.flows.schema import StrictSchema
from fluksio_core.runtime import runner
from fluksio_core.tokens import Tokens
from fluksio_devices.frames import is_label
from fluksio_devices.link import Link
from fluksio_devices.roster import Roster
from fluksio_devices.tokens import ticket_holds, worker_tokens


class WorkerTokenSchema(StrictSchema):
    name = fields.String(required=True, validate=is_label)


def add_routes(blueprint: Any, engine: Engine, roster: Callable[[], Roster]) -> None:
    tokens = Tokens(engine.database, worker_tokens, prefix="fxw_")

    def workers_only(token: str) -> str:
        if holder := tokens.holder(token):
            g.worker_token = token
            return holder
        raise Unauthorized("That is no worker token. `fluksio workers token NAME` mints one.")

    def list_workers() -> list[Json]:
        """The attached workers."""
        return roster().listing()

    def list_tokens() -> list[Json]:
        """The worker tokens, by name."""
        return tokens.listing()

    def mint_token(body: Json) -> Json:
        """Mint a worker token. It is shown this once."""
        return {"name": body["name"], "token": tokens.mint(body["name"])}

    def revoke_token(name: str) -> Json:
        """Revoke the tokens of a name, and disconnect the workers that use them."""
        if not tokens.revoke(name):
            raise NotFound(
                f"There is no worker token '{name}'. `fluksio workers tokens` lists them."
            )
        return {"message": f"Revoked the worker token '{name}'."}

    def runtime() -> Response:
        """runner.py, for a machine without pip. A worker token will do."""
        return Response(Path(runner.__file__).read_bytes(), mimetype="text/plain")

    def attach(connection: Any) -> None:
        """The socket that a worker dials."""
        token = g.worker_token
        Link(engine, roster(), connection, g.actor).serve(lambda: tokens.holder(token))

    def check_ticket(digest: str) -> None:
        ticket = request.headers.get("Fluksio-Ticket", "")
        worker = roster().get(ticket.partition(".")[0])
        own = worker and worker.state["token"] == g.actor
        if not (
            worker and own and ticket_holds(ticket, worker.state["secret"], request.method, digest)
        ):
            raise Forbidden("A worker reaches only the artifacts of its own calls.")

    def download_for_call(digest: str) -> Response:
        """For a worker with a ticket: an artifact that its call was given."""
        check_ticket(digest)
        size = engine.artifacts.require(digest)

        def blocks() -> Iterator[bytes]:
            with engine.artifacts.open(digest) as reader:
                yield from iter(lambda: reader.read(1 << 20), b"")

        return Response(
            blocks(), headers={"Content-Length": str(size)}, mimetype="application/octet-stream"
        )

    def upload_for_call(digest: str) -> Json:
        """For a worker with a ticket: an artifact that its call saves."""
        check_ticket(digest)
        blocks = iter(lambda: blueprint.read_block(request, runner.BLOCK), b"")
        _, size = engine.artifacts.save(blocks, digest)
        return {"digest": digest, "size": size}

    for_admins = blueprint.needs("admin")
    blueprint.get("/workers")(list_workers)
    blueprint.get("/workers/tokens")(for_admins(list_tokens))
    blueprint.post("/workers/tokens")(
        blueprint.arguments(WorkerTokenSchema)(for_admins(mint_token))
    )
    blueprint.delete("/workers/tokens/<name>")(for_admins(revoke_token))
    blueprint.get("/workers/runtime")(blueprint.admits(tokens.holder)(runtime))
    blueprint.socket("/workers/attach")(blueprint.admits(workers_only)(attach))
    blueprint.get("/workers/artifacts/<digest>")(blueprint.admits(workers_only)(download_for_call))
    blueprint.put("/workers/artifacts/<digest>")(blueprint.admits(workers_only)(upload_for_call))
