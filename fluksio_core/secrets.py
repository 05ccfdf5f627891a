"""Secrets: stored encrypted, named in settings as {"$secret": name}, and resolved per call."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, delete, select

from fluksio_core.errors import Invalid, NotFound, Unavailable
from fluksio_core.store.database import Database, Row
from fluksio_core.store.tables import secrets

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

MAX_NAME = 128
KEY_ROW = ""  # no secret can have this name
NAMES = select(secrets.c.name).where(secrets.c.name != KEY_ROW).order_by(secrets.c.name)
VALUE = select(secrets.c.value).where(secrets.c.name == bindparam("name"))
DELETE = delete(secrets).where(secrets.c.name == bindparam("name"))


class Secrets:
    def __init__(self, database: Database, key_file: Path) -> None:
        self._database, self._key_file = database, key_file

    @cached_property
    def _cipher(self) -> "MultiFernet":
        """The first key encrypts, and any decrypts: the variable's, the database's, the file's."""
        from cryptography.fernet import Fernet, MultiFernet

        given = os.environ.get("FLUKSIO_SECRET_KEY")
        if not given:
            self._create_key(Fernet.generate_key())
        row = self._database.one(VALUE, name=KEY_ROW)
        keys = [given, row and row["value"], self._key_file.exists() and self._key_file.read_text()]
        try:
            return MultiFernet([Fernet(key) for key in keys if key])
        except ValueError:
            raise Unavailable(
                f"{'FLUKSIO_SECRET_KEY' if given else self._key_file} is not 32 bytes in URL-safe "
                "base64. Correct or unset it."
            ) from None

    def _create_key(self, key: bytes) -> None:
        """Unless there is one. Processes on other machines share the database, but no folder."""
        if self._database.shared:
            with self._database.write() as tx:
                tx.upsert(secrets, [{"name": KEY_ROW, "value": key.decode()}], overwrite=False)
        elif not self._key_file.exists():
            draft = self._key_file.with_suffix("." + os.urandom(4).hex())
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(key)
                file.flush()
                os.fsync(file)
            with suppress(FileExistsError):  # another process was first
                self._key_file.hardlink_to(draft)
            draft.unlink()

    def names(self) -> list[str]:
        return [row["name"] for row in self._database.all(NAMES)]

    def put(self, name: str, value: str) -> None:
        if len(name) > MAX_NAME:
            raise Invalid(f"A secret's name has at most {MAX_NAME} characters. Shorten it.")
        row = self.seal(name, value)
        with self._database.write() as tx:
            tx.upsert(secrets, [row])

    def delete(self, name: str) -> None:
        with self._database.write() as tx:
            if not tx.run(DELETE, name=name):
                raise NotFound(f"There is no secret '{name}'.")

    def get(self, name: str) -> str:
        row = name != KEY_ROW and self._database.one(VALUE, name=name)
        if not row:
            raise Invalid(f"The secret '{name}' is not set. Set it: fluksio secrets set {name}")
        return self.unseal(name, row["value"])

    def seal(self, name: str, value: str) -> Row:
        return {
            "name": name,
            "value": self._cipher.encrypt(value.encode(errors="surrogatepass")).decode(),
        }

    def unseal(self, name: str, sealed: str) -> str:
        from cryptography.fernet import InvalidToken

        try:
            return self._cipher.decrypt(sealed).decode(errors="surrogatepass")
        except InvalidToken:
            raise Invalid(
                f"The secret '{name}' was stored under another key. Bring back FLUKSIO_SECRET_KEY "
                f"or {self._key_file.name} in the data folder, or set the secret again."
            ) from None
