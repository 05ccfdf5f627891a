"""The content-addressed artifact store, on any fsspec URL."""

from fluksio_core.hooks import hookimpl
from fluksio_core.interfaces import ArtifactStore
from fluksio_core.settings import Settings


@hookimpl(trylast=True)
def artifact_store(settings: Settings) -> ArtifactStore:
    from fluksio_artifacts_fsspec.store import FsspecStore

    return FsspecStore(settings.artifacts_url)
