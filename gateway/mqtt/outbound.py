"""Publishes the outbox's messages, and removes each once the broker has it."""

from collections.abc import Sequence

from paho.mqtt.client import Client
from paho.mqtt.reasoncodes import ReasonCode

from gateway.sinks.mqtt import decode_message
from gateway.store.outbox import Item, Lane

# Mosquitto takes 20 at once. Only the first lane, the alarms, may fill the last places.
_IN_FLIGHT, _KEPT_FOR_ALARMS = 18, 6


class Outbound:
    """For one connection. Whatever it leaves unconfirmed is still in the outbox for the next."""

    def __init__(self, client: Client, lanes: Sequence[Lane]) -> None:
        #: Why the broker last refused a message.
        self.refusal: str | None = None
        self._client = client
        self._lanes = lanes
        self._in_flight: dict[int, tuple[Lane, Item]] = {}
        self._refused: set[Lane] = set()

    @property
    def idle(self) -> bool:
        return not self._in_flight

    def send(self) -> None:
        limit = _IN_FLIGHT
        for lane in self._lanes:
            if lane.waiting and len(self._in_flight) < limit and lane not in self._refused:
                sent = {item for _, item in self._in_flight.values()}
                waiting = [item for item in lane.peek(_IN_FLIGHT) if item not in sent]
                for item in waiting[: limit - len(self._in_flight)]:
                    message = decode_message(item.payload)
                    info = self._client.publish(message.topic, message.payload, 1, message.retain)
                    self._in_flight[info.mid] = lane, item
            limit = _IN_FLIGHT - _KEPT_FOR_ALARMS

    def confirmed(self, mid: int, reason: ReasonCode) -> None:
        if mid not in self._in_flight:
            return
        lane, item = self._in_flight.pop(mid)
        if reason.is_failure:
            self.refusal = f"the broker refuses {decode_message(item.payload).topic}: {reason}"
            self._refused.add(lane)
        else:
            lane.done([item])

    def retry_refused(self) -> None:
        if not self._refused:
            self.refusal = None
        self._refused.clear()
