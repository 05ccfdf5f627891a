"""Frees the blobs that nothing refers to."""

import time
from contextlib import nullcontext

from sqlalchemy import func, select

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.interfaces import Blob
from fluksio_core.store.tables import runs
from fluksio_provenance.claims import Claims
from fluksio_provenance.references import referenced

SETTLING = 2.0
"""Seconds for a reference that is on its way to the database, such as a cache hit's, to arrive."""
CLOCK_SKEW = 20 * 60.0
"""Between the store and the database. S3 refuses a client whose clock is 15 minutes off."""
PATIENCE = 2.0
MOST_LISTED = 1000
OLDEST_RUNNING = select(func.min(runs.c.started_at).label("at")).where(runs.c.status == "running")


def collect(engine: Engine, older_than: float, *, dry_run: bool) -> Json:
    """One at a time, or two would both report the same blobs as freed."""
    with nullcontext() if dry_run else engine.artifacts.alone(PATIENCE):
        return _collect(engine, older_than, dry_run=dry_run)


def _collect(engine: Engine, older_than: float, *, dry_run: bool) -> Json:
    claims = Claims(engine)
    cutoff = claims.now() - older_than
    # What a node saves is in no record until it ends. Asked before the references are read, so
    # that a run which ends meanwhile is in the one or the other.
    if (started := engine.database.all(OLDEST_RUNNING)[0]["at"]) is not None:
        cutoff = min(cutoff, started - CLOCK_SKEW)
    blobs = engine.artifacts.blobs()
    in_use, claimed = referenced(engine), claims.since(cutoff)
    unused = [
        blob
        for blob in blobs
        if blob.digest not in in_use and blob.digest not in claimed and blob.written_at < cutoff
    ]
    if unused and not dry_run:
        time.sleep(SETTLING)
        in_use |= referenced(engine)
        freed = claims.free([blob.digest for blob in unused if blob.digest not in in_use], cutoff)
        unused = [blob for blob in unused if blob.digest in freed]
    gone = {blob.digest for blob in unused}
    largest = sorted(unused, key=lambda blob: (-blob.size, blob.digest))[:MOST_LISTED]
    return {
        "dry_run": dry_run,
        "freed": _total(unused),
        "referenced": _total([blob for blob in blobs if blob.digest in in_use]),
        "recent": _total([b for b in blobs if b.digest not in in_use and b.digest not in gone]),
        "largest": [{"digest": blob.digest, "size": blob.size} for blob in largest],
    }


def _total(blobs: list[Blob]) -> Json:
    return {"count": len(blobs), "size": sum(blob.size for blob in blobs)}
