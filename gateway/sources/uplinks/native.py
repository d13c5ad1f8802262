"""Pondwatch's own payload: an object of quantities with an optional time, or a list of them."""

import math
from collections.abc import Callable
from datetime import tzinfo
from typing import Any, Literal, NamedTuple

import msgspec

from gateway.config.load import did_you_mean
from gateway.quantities import Quantities
from gateway.sources.uplinks.clocks import device_time
from gateway.sources.uplinks.complaints import Message, brief
from gateway.sources.uplinks.documents import items, number

TIME_KEYS = ("time", "timestamp", "ts")


class Row(NamedTuple):
    """A reading before its time has been judged."""

    time: float | None
    values: dict[str, float]


def flawless_decoder(quantities: Quantities) -> Callable[[bytes], dict[str, Any]]:
    """Decodes in one pass an object of known quantities and numbers, and raises for any other."""
    from datetime import datetime

    names = Literal[("time", *quantities)]
    return msgspec.json.Decoder(dict[names, float | datetime]).decode


class Native:
    def __init__(self, quantities: Quantities, zone: tzinfo) -> None:
        self._quantities = quantities
        self._zone = zone

    def rows(self, document: Any, message: Message) -> list[Row]:
        rows = []
        for item in items(document):
            if isinstance(item, dict):
                rows.append(self._row(item, message))
            else:
                message.drop("", lambda: 'a reading must be an object, such as {"do": 5.2}')
        return rows

    def _row(self, item: dict[str, Any], message: Message) -> Row:
        times, values = {}, {}
        for key, written in item.items():
            name = key if key in self._quantities else key.strip().lower()
            if name in self._quantities:
                values[name] = value = number(written)
                if math.isnan(value):
                    message.not_a_number(name, written)
            elif name in TIME_KEYS:
                times[name] = written
            else:
                self._unknown(name, message)
        written = next((times[key] for key in TIME_KEYS if key in times), None)
        return Row(device_time(written, self._zone, message.now), values)

    def _unknown(self, name: str, message: Message) -> None:
        message.drop(
            name,
            lambda: (
                f"left out {brief(name)}, which is not a quantity; to keep it, declare it under "
                f"[quantities], or {did_you_mean(name[:40], self._quantities)}"
            ),
        )
