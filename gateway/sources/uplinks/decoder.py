"""Finds the station and the layout that a message belongs to, and makes its readings."""

import logging
import math
from datetime import UTC, datetime
from typing import Any, TypedDict

import msgspec

from gateway.config import Config
from gateway.config.load import did_you_mean
from gateway.errors import InputError
from gateway.records import Reading
from gateway.sources.uplinks.clocks import DRIFT_S, EARLIEST, placed, possible
from gateway.sources.uplinks.complaints import Complaints, Message, brief
from gateway.sources.uplinks.documents import parse
from gateway.sources.uplinks.native import Native, Row, flawless_decoder

log = logging.getLogger(__name__)

_EPOCH = datetime.fromtimestamp(0, UTC)


class Uplinks(Complaints):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self._prefix = f"pondwatch/{config.site}/"
        self._stations = {f"{self._prefix}{name}/reading": name for name in config.stations}
        self._native = Native(config.quantities, config.timezone)
        self.topics = [f"{self._prefix}+/reading"]

    def decode(self, topic: str, payload: bytes, retained: bool, now: float) -> list[Reading]:
        message = Message(topic, now, self)
        try:
            station = self._stations.get(topic)
            if station is None:
                raise InputError("unknown station")
            rows = [row for row in self._native.rows(parse(payload), message) if row.values]
        except InputError as error:
            message.refuse("", lambda: str(error))
            return []
        if retained:
            rows = [row for row in rows if row.time is not None and possible(row.time, now)]
        times = placed([row.time for row in rows], now)
        return [Reading(station, t, row.values) for t, row in zip(times, rows) if t is not None]
