"""Counts what could not be used, and logs it without flooding the log."""

import logging
import reprlib
from collections.abc import Callable
from typing import Any

from gateway.times import HOUR

log = logging.getLogger(__name__)

MAX_LINES_AN_HOUR = 60

_brief = reprlib.Repr()
_brief.maxstring = 120
_brief.maxlevel = 1


def brief(value: Any) -> str:
    """Something a device sent, made safe for one line of the log."""
    return _brief.repr(value)


class Complaints:
    def __init__(self) -> None:
        self.refused = 0
        self.dropped_fields = 0
        self._said: set[int] = set()
        self._since = 0.0

    def say(self, topic: str, subject: str, now: float, words: Callable[[], str]) -> None:
        """Log once an hour for each topic and subject. Wording is slow, so it waits until then."""
        if abs(now - self._since) >= HOUR:
            self._said.clear()
            self._since = now
        key = hash((topic, subject))
        if key in self._said or len(self._said) >= MAX_LINES_AN_HOUR:
            return
        self._said.add(key)
        log.warning("MQTT %s: %s", brief(topic), words())
        if len(self._said) == MAX_LINES_AN_HOUR:
            log.warning("further problems with MQTT messages are only counted for up to an hour")


class Message:
    """One MQTT message, and the place to complain about it."""

    def __init__(self, topic: str, now: float, complaints: Complaints) -> None:
        self.topic = topic
        self.now = now
        self._complaints = complaints

    def refuse(self, subject: str, words: Callable[[], str]) -> None:
        self._complaints.refused += 1
        self._complaints.say(self.topic, subject, self.now, lambda: f"refused: {words()}")

    def drop(self, field: str, words: Callable[[], str]) -> None:
        self._complaints.dropped_fields += 1
        self._complaints.say(self.topic, field, self.now, words)

    def not_a_number(self, quantity: str, value: Any) -> None:
        self.drop(quantity, lambda: f"{quantity} is {brief(value)}, so it counts as missing")
