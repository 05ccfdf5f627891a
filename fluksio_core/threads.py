"""A pool whose threads come and go with the work.

The standard pool never ends a thread. From Python 3.12 on it also loses count of its idle ones when
a task arrives just as another ends, so that sweeps would take it to its limit.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

IDLE_SECONDS = 2.0
Job = tuple[Future[Any], Callable[[], Any]]


class Threads(Executor):
    def __init__(self, limit: int, name: str, set_up: Callable[[], None] = lambda: None) -> None:
        self._limit, self._name, self._set_up = limit, name, set_up
        self._lock = threading.Lock()
        self._threads: set[threading.Thread] = set()  # `celery inspect stats` counts these
        self._idle: list[SimpleQueue[Job | None]] = []
        self._backlog: deque[Job] = deque()
        self._open = True

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        job: Job = Future(), partial(fn, *args, **kwargs)
        with self._lock:
            if self._idle:
                self._idle.pop().put(job)  # the latest to rest, so that the others can end
                return job[0]
            self._backlog.append(job)
            if len(self._threads) < self._limit:
                thread = threading.Thread(target=self._work, name=self._name, daemon=True)
                thread.start()
                self._threads.add(thread)
        return job[0]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._open = False
            while self._idle:
                self._idle.pop().put(None)
            while cancel_futures and self._backlog:
                self._backlog.pop()[0].cancel()
            threads = list(self._threads)
        for thread in threads if wait else ():
            thread.join()

    def _work(self) -> None:
        self._set_up()
        inbox: SimpleQueue[Job | None] = SimpleQueue()
        while job := self._next(inbox):
            future, function = job
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

    def _next(self, inbox: SimpleQueue[Job | None]) -> Job | None:
        with self._lock:
            if self._backlog:
                return self._backlog.popleft()
            if not self._open:
                return None
            self._idle.append(inbox)
        with suppress(Empty):
            return inbox.get(timeout=IDLE_SECONDS)
        with self._lock:
            if inbox not in self._idle:  # it was chosen at the last moment
                return inbox.get()
            self._idle.remove(inbox)
            self._threads.remove(threading.current_thread())
            return None
