"""Conversion from the units that devices and files use to those of the table of quantities."""

from typing import NamedTuple

from gateway.errors import InputError
from gateway.quantities import Quantity


class Conversion(NamedTuple):
    gain: float = 1.0
    offset: float = 0.0

    def __call__(self, value: float) -> float:
        return value * self.gain + self.offset


_SAME = Conversion()
_THOUSANDTH = Conversion(0.001)

# Our unit, then what converts to it, spelt as `_plain` leaves it.
_CONVERSIONS: dict[str, dict[str, Conversion]] = {
    "°C": {"f": Conversion(5 / 9, -160 / 9), "k": Conversion(1, -273.15)},
    "mg/L": {"ppm": _SAME, "ug/l": _THOUSANDTH},
    "mg N/L": {"mg/l": _SAME, "ppm": _SAME, "ug/l": _THOUSANDTH},
    "µg/L": {"ppb": _SAME, "mg/l": Conversion(1000)},
    "%": {"fraction": Conversion(100), "m3/m3": Conversion(100)},
    "µS/cm": {"ms/cm": Conversion(1000), "ds/m": Conversion(1000), "s/m": Conversion(10_000)},
    "PSU": {"ppt": _SAME},
    "NTU": {"fnu": _SAME},
    "mV": {"v": Conversion(1000)},
    "m": {"ft": Conversion(0.3048), "cm": Conversion(0.01)},
    "": {"ph": _SAME},
}


def conversion(quantity: Quantity, unit: str) -> Conversion:
    """What turns a value in `unit` into the quantity's own unit."""
    known = {_plain(quantity.unit): _SAME} | _CONVERSIONS.get(quantity.unit, {})
    if _plain(unit) not in known:
        raise InputError(f"{quantity.name} cannot be in {unit!r}; use one of: {', '.join(known)}")
    return known[_plain(unit)]


def _plain(unit: str) -> str:
    return unit.casefold().replace("μ", "u").replace("°", "").replace(" ", "")
