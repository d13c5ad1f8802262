"""Saved state: one JSON record a key, stamped with the time it was saved."""

from collections.abc import Mapping
from typing import Generic, TypeVar

import msgspec

from gateway.alarms.timers import NEVER

Record = TypeVar("Record")


class _Saved(msgspec.Struct, Generic[Record]):
    time: float
    state: Record


def pack(record: object, now: float) -> bytes:
    return msgspec.json.encode(_Saved(now, record))


class Unpacker:
    """Reads records. Fields it does not know are ignored, and missing ones get defaults."""

    def __init__(self, saved: Mapping[str, bytes]) -> None:
        self._saved = saved
        self.damaged: list[str] = []
        #: The latest time at which any record was saved.
        self.newest = NEVER

    def read(self, key: str, kind: type[Record]) -> Record:
        """A new record if there is none, or it is damaged."""
        if key not in self._saved:
            return kind()
        try:
            saved: _Saved[Record] = msgspec.json.decode(self._saved[key], type=_Saved[kind])  # type: ignore[valid-type]
        except (msgspec.DecodeError, UnicodeDecodeError):
            self.damaged.append(key)
            return kind()
        self.newest = max(self.newest, saved.time)
        return saved.state
