"""What the checks have in common."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.pipeline.repair.track import Track

Tracks = Mapping[str, Track]

#: Roughly one mg/L, in each way of stating oxygen.
OXYGEN_UNITS = {"do": 1.0, "do_sat": 12.0}
# Each group comes from one sensor, so its members fail together.
_KIN = ({"do", "do_sat"}, {"spcond", "salinity"}, {"tan_n", "nh3_n", "nh4_n"})


class Finding(NamedTuple):
    """A verdict on the believed values of some quantities, over some steps."""

    names: tuple[str, ...]
    steps: range
    verdict: int
    reason: str


def independent(name: str, other: str) -> bool:
    """Whether `other` is a second opinion on `name`."""
    return name != other and not any(name in group and other in group for group in _KIN)


def is_oxygen_below(track: Track, step: int, limit_mg_l: float) -> bool:
    unit = OXYGEN_UNITS.get(track.quantity.name)
    return unit is not None and track.believed[step] < limit_mg_l * unit


def believed_up_to(track: Track, step: int, steps: int) -> NDArray[np.float64]:
    """The believed values among the `steps` that end with `step`."""
    values = np.frombuffer(track.believed[max(step + 1 - steps, 0) : step + 1])
    return values[values == values]
