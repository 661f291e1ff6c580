"""The clock that a run's budget is spent on. It stands still while anything is compiled."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event


class Clock(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self._origin, self._paused_at = time.perf_counter(), 0.0
        self._pauses, self._lock = 0, threading.Lock()  # they nest, and may come from any thread
        self._announce: Callable[[str], None] | None = None

    def seconds(self) -> float:
        return (self._paused_at if self._pauses else time.perf_counter()) - self._origin

    @contextmanager
    def running(self, spent: float, announce: Callable[[str], None]) -> Iterator[None]:
        """Count on from `spent`. numba sends its event when it compiles, not when it loads."""
        self._origin, self._announce = time.perf_counter() - spent, announce
        with event.install_listener("numba:compile", self):
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pause(+1)
        try:
            yield
        finally:
            self._pause(-1)

    def on_start(self, started: event.Event) -> None:
        self._pause(+1)
        if self._announce:
            self._announce("Compiling kernels. This happens once, and is outside the budget.")
            self._announce = None

    def on_end(self, ended: event.Event) -> None:
        self._pause(-1)

    def _pause(self, change: int) -> None:
        with self._lock:
            now = time.perf_counter()
            if self._pauses:
                self._origin += now - self._paused_at
            self._pauses, self._paused_at = self._pauses + change, now
