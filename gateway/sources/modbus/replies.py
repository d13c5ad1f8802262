"""Picks replies out of whatever a line delivers, and decides which request each one answers.

RTU has no transaction numbers, so a late reply can look exactly like the answer to the next
request. But a unit answers in order. Every unanswered request is therefore remembered as owed, and
a frame is credited to the oldest one that it fits. Only if that asked the very same thing as the
current request is the frame believed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from gateway.sources.modbus.frames import MAX_FRAME_BYTES, Shape, refusal_shape, reply_shape

#: How long an unanswered request may still be answered: this many timeouts, or the minimum.
OWED_TIMEOUTS = 12
OWED_MINIMUM_S = 30.0
_KEPT_BYTES = 4 * MAX_FRAME_BYTES


@dataclass(eq=False)
class _Owed:
    request: bytes
    sent: float
    timeout_s: float
    expires: float
    shapes: tuple[Shape, Shape]


class Replies:
    def __init__(self, fillers: Sequence[bytes] = ()) -> None:
        """`fillers` are a modem's own packets, which may land in the middle of a frame."""
        self._fillers = sorted(fillers, key=len, reverse=True)
        self._stream = b""
        self._owed: list[_Owed] = []
        self._current: _Owed | None = None
        self._echo_due = b""
        #: Whether the adapter repeats what it sends; None until a read has shown it.
        self.echoes: bool | None = None
        #: Every unit that has answered, however late.
        self.heard: set[int] = set()
        #: Since the last request, a frame that may have been its answer went to an older one.
        self.doubted = False

    @property
    def garbled(self) -> bool:
        """Whether bytes have come since the last request that are part of no reply."""
        return bool(self._without_fillers())

    def asked(self, request: bytes, timeout_s: float, now: float) -> None:
        expires = now + max(OWED_MINIMUM_S, OWED_TIMEOUTS * timeout_s)
        shapes = reply_shape(request), refusal_shape(request)
        self._current = _Owed(request, now, timeout_s, expires, shapes)
        self._owed = [*(owed for owed in self._owed if owed.expires > now), self._current]
        self._stream, self.doubted = b"", False
        # A single write is answered by a copy of itself, which only experience tells from an echo.
        answered_by_copy = shapes[0].find(request) == 0 and shapes[0].length == len(request)
        self._echo_due = b"" if answered_by_copy and not self.echoes else request

    def unambiguous_at(self, request: bytes) -> float:
        """From when no reply to another request can be mistaken for this one's."""
        shape = reply_shape(request)
        rivals = (o for o in self._owed if o.shapes[0] == shape and o.request != request)
        return max((owed.expires for owed in rivals), default=0.0)

    def feed(self, data: bytes, now: float) -> bytes | None:
        """Take bytes from the line. Returns the current request's answer if they complete it."""
        self._stream = self._stream[-_KEPT_BYTES:] + data
        if self._echo_due and self._echo_due in self._stream:
            self._stream = self._stream.replace(self._echo_due, b"", 1)
            self._echo_due, self.echoes = b"", True
        answer = None
        while found := self._take_frame():
            if self._credit(*found, now):
                answer = found[1]
        if answer and self._echo_due:
            self._echo_due, self.echoes = b"", False
        return answer

    def _take_frame(self) -> tuple[Shape, bytes] | None:
        shapes = {shape for owed in self._owed for shape in owed.shapes}
        # As it came first, since a short heartbeat can also occur within a frame's own data.
        for stream in dict.fromkeys((self._stream, self._without_fillers())):
            found = [(at, shape) for shape in shapes if (at := shape.find(stream)) is not None]
            if found:
                start, shape = min(found)
                self._stream = stream[start + shape.length :]
                return shape, stream[start : start + shape.length]
        return None

    def _without_fillers(self) -> bytes:
        stream = self._stream
        for filler in self._fillers:
            stream = stream.replace(filler, b"")
        return stream

    def _credit(self, shape: Shape, frame: bytes, now: float) -> bool:
        """Settle the oldest request that the frame fits. True if it serves as the answer."""
        unit, current = frame[0], self._current
        self.heard.add(unit)
        oldest = next(owed for owed in self._owed if shape in owed.shapes)
        after = self._owed.index(oldest) + 1
        # What the unit was asked before that, it has passed over.
        self._owed[:after] = [owed for owed in self._owed[:after] if owed.request[0] != unit]
        if current is None or shape not in current.shapes:
            return False
        if oldest is not current:
            # Either the unit lags, or the older request was lost and nothing more will come.
            # Allowing for twice the lag, and no more, lets the doubt die out.
            lagging = current.sent + 2 * (now - oldest.sent) + current.timeout_s
            current.expires = min(current.expires, max(oldest.expires, lagging))
        self.doubted = oldest.request != current.request
        return not self.doubted
