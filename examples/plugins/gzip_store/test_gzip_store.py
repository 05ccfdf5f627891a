"""Run with pytest, once this folder is installed."""

import pytest
from fluksio_gzip_store import GzipStore

from fluksio.testing.stores import CollectableStoreContract


class TestGzipStore(CollectableStoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        return GzipStore(tmp_path / "store")
