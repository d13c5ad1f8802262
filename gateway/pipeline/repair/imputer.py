"""Estimates what a probe would have read in a gap."""

from collections.abc import Mapping

from gateway.pipeline.repair.track import Track
from gateway.records import Models
from gateway.times import HOUR, STEP

FILLED_STEPS = 6 * HOUR // STEP


def impute(
    tracks: Mapping[str, Track], name: str, left: int, right: int | None, models: Models
) -> list[float]:
    """Values for the steps after `left`. `right` is the far edge, once the gap has closed."""
    believed = tracks[name].believed
    slope = 0.0 if right is None else (believed[right] - believed[left]) / (right - left)
    return [believed[left] + slope * (step + 1) for step in range(FILLED_STEPS)]
