"""The tokens that open the API, and the passes that stand in for one in a browser."""

import secrets
import time
from typing import Any, Literal

from sqlalchemy import bindparam, delete, select

from fluksio_core.errors import NotFound
from fluksio_core.store.database import Database, Row
from fluksio_core.tokens import Tokens, hash_token
from fluksio_web.storage import api_tokens, passes

Kind = Literal["link", "session"]
ROLES = ("viewer", "member", "admin")
"""Each may do what the ones before it may."""
LIFETIMES: dict[Kind, int] = {"link": 3600, "session": 30 * 86400}

THIS_PASS = passes.c.hash == bindparam("hash")
EXPIRED = passes.c.expires_at < bindparam("now")
BEHIND_PASS = select(api_tokens).join(passes)
BEHIND_PASS = BEHIND_PASS.where(THIS_PASS, passes.c.kind == bindparam("kind"), ~EXPIRED)
KEEP_TOKEN = select(api_tokens.c.hash).where(api_tokens.c.hash == bindparam("hash"))
KEEP_TOKEN = KEEP_TOKEN.with_for_update()
NAMED = select(api_tokens).where(api_tokens.c.name == bindparam("name"))


class ApiTokens(Tokens):
    def __init__(self, database: Database) -> None:
        super().__init__(database, api_tokens, prefix="fx_")

    def mint(self, name: str, *, temporary: bool = False, **details: Any) -> str:
        """An admin's token, unless a `role` is given."""
        return super().mint(name, temporary=temporary, **{"role": "admin"} | details)

    def named(self, name: str) -> Row | None:
        return self._database.one(NAMED, name=name)

    def issue_pass(self, kind: Kind, token: Row) -> str:
        """A secret that has a token's name and role until it expires, or the token is revoked."""
        secret, now = secrets.token_urlsafe(24), time.time()
        row = {"hash": hash_token(secret), "kind": kind, "token": token["hash"]}
        with self._database.write() as tx:
            if not tx.one(KEEP_TOKEN, hash=token["hash"]):
                raise NotFound(f"The token '{token['name']}' is revoked or temporary. Use another.")
            tx.run(delete(passes).where(EXPIRED), now=now)
            tx.upsert(passes, [row | {"expires_at": now + LIFETIMES[kind]}])
        return secret

    def behind_pass(self, kind: Kind, secret: str) -> Row | None:
        return self._database.one(BEHIND_PASS, hash=hash_token(secret), kind=kind, now=time.time())

    def end_pass(self, secret: str) -> None:
        with self._database.write() as tx:
            tx.run(delete(passes).where(THIS_PASS), hash=hash_token(secret))

    def sign_in_path(self, token: Row) -> str:
        # A fragment is sent to no server, so the code stays out of logs and referrers.
        return f"/sign-in#{self.issue_pass('link', token)}"
