"""Keeps `gc` from a blob that is being saved again or referred to, in any process.

Whoever relies on a blob writes its claim first and asks the store afterwards. `gc` deletes a blob
in the transaction that deletes its old claim. So a new claim either saves the blob, or waits until
it is gone, and then a save stores it again and a submission is refused.
"""

import time
from collections.abc import Mapping, Sequence

from sqlalchemy import Delete, bindparam, delete, select

from fluksio_core.engine import Engine
from fluksio_core.store.database import Now, dialect_insert
from fluksio_provenance.tables import bare, claims

REPEAT_AFTER = 0.5
"""Within this many seconds one claim stands for all, as for the runs of a sweep."""
MOST_REMEMBERED = 10_000
BATCH = 50
NOW = select(Now().label("now"))
SINCE = select(claims.c.digest).where(claims.c.claimed_at >= bindparam("cutoff"))
RELEASE = delete(claims).where(
    claims.c.digest == bindparam("digest"), claims.c.claimed_at < bindparam("cutoff")
)
RELEASE_UNSHARED = RELEASE.where(~claims.c.shared)


class Claims:
    def __init__(self, engine: Engine) -> None:
        self._database, self._artifacts = engine.database, engine.artifacts
        self._latest: dict[str, float] = {}
        self._claim = (
            dialect_insert(self._database.engine.name, claims)
            .values(digest=bindparam("digest"), claimed_at=Now(), shared=bindparam("shared"))
            .on_conflict_do_update(
                index_elements=[claims.c.digest], set_={"claimed_at": Now(), "shared": True}
            )
        )

    def claim(self, digest: str, *, new: bool) -> None:
        now = time.monotonic()
        if now - self._latest.get(digest, -REPEAT_AFTER) < REPEAT_AFTER:
            return
        with self._database.write() as tx:
            tx.run(self._claim, digest=bare(digest), shared=not new)
        if len(self._latest) > MOST_REMEMBERED:
            self._latest.clear()
        if not new:  # a second claim on a new one is what marks it as shared
            self._latest[digest] = now

    def now(self) -> float:
        return float(self._database.all(NOW)[0]["now"])

    def since(self, cutoff: float) -> set[str]:
        return {f"sha256:{row['digest']}" for row in self._database.all(SINCE, cutoff=cutoff)}

    def free(self, digests: Sequence[str], cutoff: float) -> set[str]:
        """Delete the blobs that nobody has claimed since `cutoff`, and return their digests."""
        # A row to hold, for a blob that never had one.
        rows = [{"digest": bare(digest), "claimed_at": 0, "shared": True} for digest in digests]
        for start in range(0, len(rows), 100 * BATCH):
            with self._database.write() as tx:
                tx.upsert(claims, rows[start : start + 100 * BATCH], overwrite=False)
        return self._free(RELEASE, dict.fromkeys(digests, cutoff))

    def free_unshared(self, cutoffs: Mapping[str, float]) -> None:
        """Delete the blobs that were claimed only once, and that before their cutoff."""
        self._free(RELEASE_UNSHARED, cutoffs)

    def _free(self, release: Delete, cutoffs: Mapping[str, float]) -> set[str]:
        """A few at a time, since on SQLite every other writer waits meanwhile."""
        digests, freed = sorted(cutoffs), set()
        for start in range(0, len(digests), BATCH):
            with self._database.write() as tx:
                some = digests[start : start + BATCH]
                if free := [d for d in some if tx.run(release, digest=bare(d), cutoff=cutoffs[d])]:
                    self._artifacts.delete(free)
            freed.update(free)
            time.sleep(0.001)  # a lock that is taken again at once would starve them
        return freed
