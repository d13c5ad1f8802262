"""Reads and writes registers through minimalmodbus, on a line that may echo, babble and lag."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import minimalmodbus

from gateway.sources.modbus.errors import BusError, LinkError, NoReplyError, RefusedError
from gateway.sources.modbus.frames import READ_COILS, WRITE_REGISTER, reply_shape
from gateway.sources.modbus.links import Line, Link
from gateway.sources.modbus.replies import Replies

Result = TypeVar("Result")

#: Extra attempts when a reply did come, but could have been meant for an earlier request.
_DOUBTED_ATTEMPTS = 3
#: Doubt that ends within this many timeouts is waited out.
_WAIT_OUT_TIMEOUTS = 4
#: A wedged adapter and a half-open connection both look like silence, and reopening cures both.
_SILENCES_BEFORE_REOPENING = 4


class Target(NamedTuple):
    """A device, and how to talk to it."""

    unit: int
    line: Line
    timeout_s: float
    attempts: int = 2


class Master:
    """One link's only user. Not thread-safe. Its methods raise BusError."""

    def __init__(self, link: Link, on_attempt: Callable[[], None] = lambda: None) -> None:
        self.link = link
        self._on_attempt = on_attempt
        self._port = _Port(link)
        self._instrument = minimalmodbus.Instrument(self._port, 1)
        self._instrument.clear_buffers_before_each_transaction = False

    @property
    def heard(self) -> set[int]:
        """The units that have answered anything, however late."""
        return self._port.replies.heard

    @property
    def garbled(self) -> bool:
        """Whether the last request drew bytes that are no reply."""
        return self._port.replies.garbled

    def listen(self, seconds: float) -> None:
        """Give late replies time to come in."""
        self._port.listen(seconds)

    def read(self, target: Target, function: int, address: int, count: int) -> list[int]:
        return self._ask(target, lambda: self._instrument.read_registers(address, count, function))

    def write(self, target: Target, address: int, value: int) -> None:
        write = self._instrument.write_register
        self._ask(target, lambda: write(address, value, functioncode=WRITE_REGISTER))

    def write_block(self, target: Target, address: int, values: list[int]) -> None:
        self._ask(target, lambda: self._instrument.write_registers(address, values))

    def read_coil(self, target: Target, coil: int) -> bool:
        return bool(self._ask(target, lambda: self._instrument.read_bit(coil, READ_COILS)))

    def write_coil(self, target: Target, coil: int, on: bool) -> None:
        if self._port.replies.echoes is None:
            # Learn it from a read, or an echo would pass for the relay's confirmation.
            with suppress(NoReplyError, RefusedError):
                self.read_coil(target._replace(attempts=1), coil)
        self._ask(target, lambda: self._instrument.write_bit(coil, int(on)))

    def _ask(self, target: Target, transaction: Callable[[], Result]) -> Result:
        self._port.target = target
        self._instrument.address = target.unit
        failures = doubts = 0
        while True:
            self._on_attempt()
            try:
                return transaction()
            except BusError as error:
                if isinstance(error, NoReplyError) and self._port.replies.doubted:
                    doubts += 1
                else:
                    failures += 1
                if failures >= target.attempts or doubts > _DOUBTED_ATTEMPTS:
                    raise
            except minimalmodbus.ModbusException as error:
                reason = str(error).removeprefix("Slave reported ").partition(".")[0]
                raise RefusedError(
                    f"unit {target.unit} on {self.link.name} refuses the request ({reason}); "
                    "check that the profile fits the device, with `pondwatch scan`"
                ) from error


class _Port:
    """What minimalmodbus takes for a serial port. It reads nothing but the right reply."""

    is_open = True

    def __init__(self, link: Link) -> None:
        self.port = link.name
        self.target = Target(1, Line(), 1.0)
        self.replies = Replies(link.fillers)
        self._link = link
        self._deadline = 0.0
        self._silences = 0

    @property
    def baudrate(self) -> int:
        return self.target.line.baud

    def open(self) -> None:
        self._link.open(self.target.line)

    def close(self) -> None:
        self._link.close()

    def write(self, request: bytes) -> None:
        if self._silences >= _SILENCES_BEFORE_REOPENING:
            self._silences = 0
            self.close()
        self.open()
        try:
            self._settle(request)
        except LinkError:
            # Serial servers hang up on idle connections.
            self.open()
        self._link.send(request)
        on_wire_s = self.target.line.seconds_for(len(request) + reply_shape(request).length)
        self.replies.asked(request, self.target.timeout_s, time.monotonic())
        self._deadline = time.monotonic() + self.target.timeout_s + on_wire_s

    def read(self, _size: int) -> bytes:
        self._silences += 1
        while True:
            remaining_s = max(0.0, self._deadline - time.monotonic())
            if answer := self.replies.feed(self._link.receive(remaining_s), time.monotonic()):
                self._silences = 0
                return answer
            if not remaining_s:
                raise NoReplyError(self._diagnosis())

    def listen(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (remaining_s := deadline - time.monotonic()) > 0:
            self.replies.feed(self._link.receive(remaining_s), time.monotonic())

    def _settle(self, request: bytes) -> None:
        """Account for what came in since the last exchange."""
        wait_s, limit_s = 0.0, _WAIT_OUT_TIMEOUTS * self.target.timeout_s
        while True:
            if data := self._link.receive(wait_s):
                self.replies.feed(data, time.monotonic())
            wait_s = self.replies.unambiguous_at(request) - time.monotonic()
            if not 0 < wait_s <= limit_s:
                return

    def _diagnosis(self) -> str:
        who = f"unit {self.target.unit} on {self.port}"
        settings = self._link.settings_advice(self.target.line)
        if self.replies.doubted:
            return f"{who} answers too late; raise its timeout_seconds"
        if self.replies.garbled:
            return (
                f"{who} gives garbled replies; check {settings}, that A and B are not swapped, "
                "the ground wire and termination, and that no other device has its unit id"
            )
        return f"{who} does not answer; check its power and wiring, its unit id, and {settings}"
