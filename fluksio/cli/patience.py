"""Shows on a terminal that a command is still at work, for as long as it has printed nothing."""

import _thread
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

DELAY = 0.7
FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
ERASE = "\r\x1b[K"


def spinner_frame(seconds: float) -> str:
    return FRAMES[int(seconds * 10) % len(FRAMES)]


class Spinner:
    def __init__(self, text: str) -> None:
        self._text, self._started = text, time.monotonic()
        self._lock = _thread.allocate_lock()
        self._shown = self._over = False

    def spin(self) -> None:
        time.sleep(DELAY)
        while not self._over:
            seconds = time.monotonic() - self._started
            frame = spinner_frame(seconds)
            with self._lock:
                if not self._over:
                    self._shown = True
                    os.write(2, f"{ERASE}{frame} {self._text}: {seconds:.0f} s".encode())
            time.sleep(0.1)

    def end(self) -> None:
        with self._lock:
            if self._shown and not self._over:
                os.write(2, ERASE.encode())
            self._over = True


class Ending:
    """A stream that ends a spinner as it is first used."""

    def __init__(self, stream: Any, spinner: Spinner) -> None:
        self._stream, self._spinner = stream, spinner

    def __getattr__(self, name: str) -> Any:
        if name in ("write", "writelines", "buffer"):
            self._spinner.end()
        return getattr(self._stream, name)


@contextmanager
def showing_patience(text: str) -> Iterator[None]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield
        return
    spinner, streams = Spinner(text), (sys.stdout, sys.stderr)
    sys.stdout, sys.stderr = (Ending(s, spinner) if s.isatty() else s for s in streams)
    _thread.start_new_thread(spinner.spin, ())
    try:
        yield
    finally:
        spinner.end()
        sys.stdout, sys.stderr = streams
