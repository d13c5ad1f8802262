"""The two ways to reach an aerator. Both speak of the motor, whichever way its relay is wired."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Protocol

import msgspec

from gateway.config.alarms import Aerator
from gateway.config.probes import Coil
from gateway.ports import Broker

_MAX_STATE_BYTES = 16_384
_STATES = {"on": True, "true": True, "1": True, "off": False, "false": False, "0": False}
_OFFLINE = {"offline", "false", "0"}
#: Real seconds in which a switch is expected to confirm a change.
_CONFIRM_S = 5.0
#: Real seconds after which a bus that is still busy counts as not answering.
_BUSY_S = 60.0


class Coils(Protocol):
    def set_coil(self, coil: Coil, on: bool) -> Future[bool]: ...

    def read_coil(self, coil: Coil) -> Future[bool]: ...


class Output(Protocol):
    """No method blocks."""

    #: A switch tells its state unasked, and gets every order again so it can tell when they stop.
    is_switch: bool

    def send(self, on: bool) -> None: ...

    def ask(self) -> None: ...

    def cancel(self) -> None:
        """Withdraw what has not yet left."""

    def settled(self) -> bool:
        """Whether `running` now answers the last `send` or `ask`."""

    def running(self) -> bool | None: ...


class CoilOutput:
    is_switch = False

    def __init__(self, coil: Coil, normally_closed: bool, buses: Coils) -> None:
        self._coil = coil
        self._inverted = normally_closed
        self._buses = buses
        self._reply: Future[bool] = Future()
        self._deadline = 0.0

    def send(self, on: bool) -> None:
        self._expect(self._buses.set_coil(self._coil, on != self._inverted))

    def ask(self) -> None:
        self._expect(self._buses.read_coil(self._coil))

    def cancel(self) -> None:
        self._reply.cancel()

    def settled(self) -> bool:
        return self._reply.done() or time.monotonic() > self._deadline

    def running(self) -> bool | None:
        reply = self._reply
        if not reply.done() or reply.cancelled() or reply.exception():
            return None
        return reply.result() != self._inverted

    def _expect(self, reply: Future[bool]) -> None:
        self.cancel()
        self._reply, self._deadline = reply, time.monotonic() + _BUSY_S


class TopicOutput:
    is_switch = True

    def __init__(
        self, topic: str, settings: Aerator, broker: Broker, heard: Callable[[], None]
    ) -> None:
        self._heard = heard
        self._topic = topic
        self._settings = settings
        self._broker = broker
        self._online = self._reached = True
        self._relay: bool | None = None
        self._wanted: bool | None = None
        self._deadline = 0.0
        if settings.state_topic:
            broker.subscribe(settings.state_topic, self._on_state)
        if settings.online_topic:
            broker.subscribe(settings.online_topic, self._on_presence)

    def send(self, on: bool) -> None:
        settings = self._settings
        self._wanted = on != settings.normally_closed
        payload = settings.payload_on if self._wanted else settings.payload_off
        self._reached = self._broker.publish(self._topic, payload.encode())
        self._deadline = time.monotonic() + _CONFIRM_S * self._reached
        if not settings.state_topic:
            self._relay = self._wanted

    def ask(self) -> None:
        """There is nothing to ask."""

    def cancel(self) -> None:
        """An order leaves at once or never."""

    def settled(self) -> bool:
        return self._relay == self._wanted or time.monotonic() >= self._deadline

    def running(self) -> bool | None:
        if self._relay is None or not (self._online and self._reached):
            return None
        return self._relay != self._settings.normally_closed

    def _on_state(self, _topic: str, payload: bytes, _retained: bool) -> None:
        settings = self._settings
        word = _word(payload, settings.state_key)
        own = {settings.payload_on.lower(): True, settings.payload_off.lower(): False}
        self._relay = (_STATES | own).get(word, self._relay)
        self._heard()

    def _on_presence(self, _topic: str, payload: bytes, _retained: bool) -> None:
        self._online = not {_word(payload, None), _word(payload, "state")} & _OFFLINE
        self._heard()


def _word(payload: bytes, key: str | None) -> str:
    """The payload, or the value of one key in it, in lower case."""
    payload = payload[:_MAX_STATE_BYTES]
    if key is None:
        return payload.decode(errors="replace").strip().lower()
    try:
        return str(msgspec.json.decode(payload, type=dict).get(key, "")).lower()
    except (ValueError, RecursionError):
        return ""
