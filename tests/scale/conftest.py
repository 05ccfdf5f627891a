from contextlib import ExitStack

import pytest

from harness import Process, Served


class Site:
    """Web processes and executors on one store, each in a folder of its own."""

    def __init__(self, folder, store, cleanup):
        self.folder, self.store, self._cleanup = folder, store, cleanup

    def _place(self):
        return self.folder / f"process{len(list(self.folder.glob('process*')))}"

    def keep(self, process):
        self._cleanup.callback(process.stop)
        return process

    def web(self, *flags):
        return self.keep(Served(self._place(), *flags, env=self.store, executor=False))

    def executor(self, *flags):
        return self.keep(Process(self._place(), "executor", *flags, env=self.store).started())


@pytest.fixture
def site(tmp_path, new_services):
    with ExitStack() as cleanup:
        site = Site(tmp_path, new_services() | {"FLUKSIO_LEASE": "3"}, cleanup)
        site.enter = cleanup.enter_context
        yield site
