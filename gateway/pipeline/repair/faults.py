"""Runs the checks that need more than one sample."""

from collections.abc import Mapping

from gateway.config import Config
from gateway.pipeline.repair.track import Track

#: No check changes its mind about a sample more than this many steps later.
REACH = 32


class Inspector:
    def __init__(self, station: str, config: Config) -> None:
        self._station = station

    def inspect(self, tracks: Mapping[str, Track], step: int) -> int:
        return step

    def doubts(self, tracks: Mapping[str, Track]) -> dict[str, str]:
        return {}
