"""The daemon's time, which a simulation can speed up."""

import time


class Clock:
    """The system clock."""

    speed = 1.0

    def now(self) -> float:
        """Unix seconds. May step, as when a Pi first reaches a time server."""
        return time.time()

    def elapsed(self) -> float:
        """Seconds that pass as `now` does, but never step."""
        return time.monotonic() * self.speed


class FastClock(Clock):
    """Runs at `speed`, and shows `start` at the real moment `anchor` (by default, at once)."""

    def __init__(self, start: float, speed: float, anchor: float | None = None) -> None:
        self.speed = speed
        self._start = start
        self._anchor = time.time() if anchor is None else anchor

    def now(self) -> float:
        return self._start + (time.time() - self._anchor) * self.speed
