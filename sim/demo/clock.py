"""A fast clock that can change pace, and that waits for a slow computer."""

import math
import threading
import time

from gateway.clock import Clock

_CRAWL = 0.05


class StoryClock(Clock):
    """Runs at `speed` as far as `horizon`, and only crawls beyond it.

    At an hour in three seconds, a computer that stalls for a moment would otherwise miss polls,
    and the daemon would rightly report silent probes.
    """

    def __init__(self, start: float, speed: float) -> None:
        self.speed = speed
        self._horizon = self._time = start
        self._real = math.inf
        self._lock = threading.Lock()

    def now(self) -> float:
        with self._lock:
            real = time.monotonic()
            passed = max(real - self._real, 0.0) * self.speed
            free = min(passed, max(self._horizon - self._time, 0.0))
            self._time += free + (passed - free) * _CRAWL
            self._real = max(real, self._real)
            return self._time

    def elapsed(self) -> float:
        return self.now()

    def run(self, speed: float, horizon: float) -> None:
        """The clock stands still until this is first called."""
        self.now()
        with self._lock:
            self._real = min(self._real, time.monotonic())
            self.speed, self._horizon = speed, horizon
