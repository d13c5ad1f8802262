"""Values that follow from others: oxygen saturation and un-ionised ammonia."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gateway.pipeline.checks import Checks
from gateway.quantities import QUANTITIES

Numbers = TypeVar("Numbers", float, NDArray[np.float64])

_KELVIN = 273.15
_CHECKS = Checks(QUANTITIES)
_INPUTS = ("water_temp", "salinity", "ph", "do", "do_sat", "tan_n")


def oxygen_saturation(
    temp_c: Numbers, salinity: Numbers | float = 0.0, altitude_m: float = 0.0
) -> Numbers:
    """The mg/L of oxygen that water holds in balance with air (Benson and Krause, 1984)."""
    x = 1 / (temp_c + _KELVIN)
    fresh = -139.34411 + x * (1.575701e5 + x * (-6.642308e7 + x * (1.2438e10 - x * 8.621949e11)))
    salting_out = salinity * (0.017674 + x * (-10.754 + x * 2140.7))
    # Pressures are in atmospheres; that of the air follows the standard atmosphere.
    air = (1 - 2.25577e-5 * altitude_m) ** 5.25588
    vapour = math.e ** (11.8571 - x * (3840.70 + x * 216961))
    theta = 0.000975 + temp_c * (-1.426e-5 + temp_c * 6.436e-8)
    thinning = (air - vapour) * (1 - theta * air) / ((1 - vapour) * (1 - theta))
    saturation: Any = math.e ** (fresh - salting_out) * thinning
    return saturation  # type: ignore[no-any-return]


def unionised_share(ph: Numbers, temp_c: Numbers) -> Numbers:
    """The share of total ammonia that is NH3 in fresh water. Salt water has a little less."""
    pka = 0.09018 + 2729.92 / (temp_c + _KELVIN)
    return 1 / (1 + 10 ** (pka - ph))


class Water:
    """One station's water, for completing its readings."""

    def __init__(self, salinity: float = 0.0, altitude_m: float = 0.0) -> None:
        self._salinity = salinity
        self._altitude_m = altitude_m

    def saturation(self, temp_c: float, salinity: float = math.nan) -> float:
        """In mg/L, at the measured salinity if there is one and the configured one if not."""
        known = self._salinity if math.isnan(salinity) else salinity
        return oxygen_saturation(temp_c, known, self._altitude_m)

    def complete(self, values: dict[str, float], latest: Mapping[str, float]) -> dict[str, float]:
        """Add `do` from `do_sat` and `nh3_n` from `tan_n`, where the device gave only those.

        `latest` stands in for a temperature, pH or salinity that this reading lacks.
        """
        needs_do = "do_sat" in values and "do" not in values
        needs_nh3 = "tan_n" in values and "nh3_n" not in values
        if not (needs_do or needs_nh3):
            return values
        fresh = _CHECKS.believable({key: values[key] for key in _INPUTS if key in values}, latest)
        known = {**latest, **fresh}
        if "water_temp" not in known:
            return values
        added = {}
        if needs_do and "do_sat" in fresh:
            full = self.saturation(known["water_temp"], known.get("salinity", math.nan))
            added["do"] = round(fresh["do_sat"] / 100 * full, 3)
        if needs_nh3 and "tan_n" in fresh and "ph" in known:
            share = unionised_share(known["ph"], known["water_temp"])
            added["nh3_n"] = round(fresh["tan_n"] * share, 5)
        return values | added if added else values
