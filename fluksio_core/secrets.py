"""Secrets: stored encrypted, named in settings as {"$secret": name}, and resolved per call."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, delete, select

from fluksio_core.errors import Invalid, NotFound, Unavailable
from fluksio_core.store.database import Database
from fluksio_core.store.tables import secrets

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

MAX_NAME = 128
NAMES = select(secrets.c.name).order_by(secrets.c.name)
VALUE = select(secrets.c.value).where(secrets.c.name == bindparam("name"))
DELETE = delete(secrets).where(secrets.c.name == bindparam("name"))


class Secrets:
    def __init__(self, database: Database, key_file: Path) -> None:
        self._database, self._key_file = database, key_file

    @cached_property
    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        if key := os.environ.get("FLUKSIO_SECRET_KEY"):
            try:
                return Fernet(key)
            except ValueError:
                raise Unavailable(
                    "FLUKSIO_SECRET_KEY is not 32 bytes in URL-safe base64. Correct or unset it."
                ) from None
        if not self._key_file.exists():
            draft = self._key_file.with_suffix("." + os.urandom(4).hex())
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(Fernet.generate_key())
                file.flush()
                os.fsync(file)
            try:
                self._key_file.hardlink_to(draft)  # fails if another process was first
            except FileExistsError:
                pass
            finally:
                draft.unlink()
        return Fernet(self._key_file.read_bytes())

    def names(self) -> list[str]:
        return [row["name"] for row in self._database.all(NAMES)]

    def put(self, name: str, value: str) -> None:
        if len(name) > MAX_NAME:
            raise Invalid(f"A secret's name has at most {MAX_NAME} characters. Shorten it.")
        sealed = self._cipher.encrypt(value.encode(errors="surrogatepass")).decode()
        with self._database.write() as tx:
            tx.upsert(secrets, [{"name": name, "value": sealed}])

    def delete(self, name: str) -> None:
        with self._database.write() as tx:
            if not tx.run(DELETE, name=name):
                raise NotFound(f"There is no secret '{name}'.")

    def get(self, name: str) -> str:
        from cryptography.fernet import InvalidToken

        row = self._database.one(VALUE, name=name)
        if row is None:
            raise Invalid(f"The secret '{name}' is not set. Set it: fluksio secrets set {name}")
        try:
            return self._cipher.decrypt(row["value"]).decode(errors="surrogatepass")
        except InvalidToken:
            raise Invalid(
                f"The secret '{name}' was stored under another key. Restore "
                f"{self._key_file.name} in the data folder, or set the secret again."
            ) from None
