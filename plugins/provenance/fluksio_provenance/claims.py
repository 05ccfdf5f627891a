"""Keeps `gc` from a blob that is being saved or referred to, in any process.

Whoever relies on a blob writes its claim first and asks the store afterwards. `gc` deletes a blob
in the transaction that deletes its old claim. So a new claim either saves the blob, or waits until
it is gone, and then a save stores it again and a submission is refused.
"""

import time
from collections.abc import Callable, Sequence

from sqlalchemy import bindparam, delete, select

from fluksio_core.store.database import Database, Now
from fluksio_provenance.schema import bare, claims

REPEAT_AFTER = 0.5
"""Within this many seconds one claim stands for all, as for the runs of a sweep."""
MOST_REMEMBERED = 10_000
NOW = select(Now().label("now"))
SINCE = select(claims.c.digest).where(claims.c.claimed_at >= bindparam("cutoff"))
RELEASE = delete(claims).where(
    claims.c.digest == bindparam("digest"), claims.c.claimed_at < bindparam("cutoff")
)


class Claims:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._latest: dict[str, float] = {}

    def claim(self, digest: str) -> None:
        now = time.monotonic()
        if now - self._latest.get(digest, -REPEAT_AFTER) < REPEAT_AFTER:
            return
        with self._database.write() as tx:
            (clock,) = tx.all(NOW)
            tx.upsert(claims, [{"digest": bare(digest), "claimed_at": clock["now"]}])
        if len(self._latest) > MOST_REMEMBERED:
            self._latest.clear()
        self._latest[digest] = now

    def now(self) -> float:
        return float(self._database.all(NOW)[0]["now"])

    def since(self, cutoff: float) -> set[str]:
        return {f"sha256:{row['digest']}" for row in self._database.all(SINCE, cutoff=cutoff)}

    def release(
        self, digests: Sequence[str], cutoff: float, remove: Callable[[list[str]], None]
    ) -> list[str]:
        """Remove the blobs that nobody has claimed since `cutoff`, and return their digests."""
        with self._database.write() as tx:  # a row to hold, for a blob that never had one
            tx.upsert(
                claims, [{"digest": bare(d), "claimed_at": 0} for d in digests], overwrite=False
            )
        with self._database.write() as tx:
            free = [d for d in digests if tx.run(RELEASE, digest=bare(d), cutoff=cutoff)]
            if free:
                remove(free)
        return free
