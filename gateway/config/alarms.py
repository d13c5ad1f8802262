"""Limits, aerators and who is told."""

from gateway.config.base import Section


class WatchedStation(Section, frozen=True, kw_only=True):
    """The keys of a station that say how it is watched."""

    species: str | None = None


class Alarms(Section, frozen=True, kw_only=True):
    """The [alarms] table."""

    live_hours: float = 2.0


class Notify(Section, frozen=True, kw_only=True):
    """The [notify] table."""
