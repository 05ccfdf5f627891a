"""What every artifact store promises."""

import hashlib
import os
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fluksio_core.interfaces import ArtifactStore, CollectableStore

Add = Callable[[bytes], str]
LARGE = random.Random(1).randbytes(3 << 20)


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class ArtifactStoreContract:
    @pytest.fixture
    def store(self) -> ArtifactStore:
        """An empty store."""
        raise NotImplementedError

    @pytest.fixture
    def add(self, store: ArtifactStore, tmp_path_factory: pytest.TempPathFactory) -> Add:
        folder = tmp_path_factory.mktemp("staged")

        def add(content: bytes) -> str:
            path = folder / os.urandom(8).hex()
            path.write_bytes(content)
            store.add(path, digest_of(content))
            assert not path.exists(), "the store takes the file over"
            return digest_of(content)

        return add

    def test_it_starts_empty(self, store: ArtifactStore) -> None:
        assert store.digests() == []
        assert store.size(digest_of(b"absent")) is None

    @pytest.mark.parametrize("content", [b"", b"\0\r\n", LARGE], ids=["empty", "small", "large"])
    def test_bytes_come_back_whole(self, store: ArtifactStore, add: Add, content: bytes) -> None:
        digest = add(content)

        assert (store.digests(), store.size(digest)) == ([digest], len(content))
        with store.open(digest) as reader:
            assert reader.read() == content

    def test_a_reader_seeks(self, store: ArtifactStore, add: Add) -> None:
        with store.open(add(LARGE)) as reader:
            for start in (2_000_000, 5, len(LARGE) - 3):
                reader.seek(start)
                assert reader.read(10) == LARGE[start : start + 10]

    def test_a_copy_shares_nothing(self, store: ArtifactStore, add: Add, tmp_path: Path) -> None:
        digest, copy = add(b"weights"), tmp_path / "copy"
        store.copy_to(digest, copy)
        assert copy.read_bytes() == b"weights"

        copy.write_bytes(b"scribbled")

        with store.open(digest) as reader:
            assert reader.read() == b"weights"

    def test_equal_bytes_added_at_once_are_never_seen_in_part(
        self, store: ArtifactStore, add: Add
    ) -> None:
        digest, sizes = digest_of(LARGE), set()
        with ThreadPoolExecutor(4) as threads:
            adding = [threads.submit(add, LARGE) for _ in range(4)]
            while not all(work.done() for work in adding):
                sizes.add(store.size(digest))

        assert [work.result() for work in adding] == [digest] * 4
        assert sizes <= {None, len(LARGE)} and store.digests() == [digest]

    def test_a_failed_add_leaves_nothing(self, store: ArtifactStore, tmp_path: Path) -> None:
        with pytest.raises(OSError):
            store.add(tmp_path / "vanished", digest_of(b"lost"))

        assert store.digests() == [] and store.size(digest_of(b"lost")) is None


class CollectableStoreContract(ArtifactStoreContract):
    """For a store in which `gc` can free space."""

    def test_it_lists_and_deletes(self, store: CollectableStore, add: Add) -> None:
        kept, freed = add(b"kept"), add(b"freed")
        assert all(abs(blob.written_at - time.time()) < 60 for blob in store.blobs())

        store.delete([freed, digest_of(b"gone already")])

        assert [(blob.digest, blob.size) for blob in store.blobs()] == [(kept, 4)]
        assert store.size(freed) is None
