"""The one table of quantities: names, units, physical ranges and spellings."""

import math
from collections.abc import Mapping

from msgspec import Struct


class Quantity(Struct, frozen=True):
    name: str
    label: str
    unit: str
    low: float
    high: float
    #: One reading this far from both its neighbours is a spike.
    spike: float = math.inf
    #: A probe at its floor reads up to this far below `low`; that counts as `low`.
    undershoot: float = 0.0
    decimals: int = 2
    spellings: tuple[str, ...] = ()


Quantities = Mapping[str, Quantity]

QUANTITIES: Quantities = {
    quantity.name: quantity
    for quantity in (
        Quantity("water_temp", "Water temperature", "°C", -5, 50, spike=4, decimals=1),
        Quantity("do", "Dissolved oxygen", "mg/L", 0, 50, spike=3, undershoot=2, decimals=1),
        Quantity("do_sat", "Oxygen saturation", "%", 0, 600, spike=40, undershoot=25, decimals=0),
        Quantity("ph", "pH", "", 2, 12.5, spike=1),
        Quantity("spcond", "Specific conductance", "µS/cm", 0, 200_000, undershoot=5, decimals=0),
        Quantity("salinity", "Salinity", "PSU", 0, 80, spike=10, undershoot=0.1, decimals=1),
        Quantity("turbidity", "Turbidity", "NTU", 0, 4000, undershoot=10, decimals=1),
        Quantity("orp", "Redox potential", "mV", -998, 998, spike=300, decimals=0),
        Quantity("depth", "Depth", "m", -1, 250),
        Quantity("chl", "Chlorophyll", "µg/L", 0, 2000, undershoot=5, decimals=1),
        Quantity("tan_n", "Total ammonia", "mg N/L", 0, 200, undershoot=0.1),
        Quantity("nh3_n", "Un-ionised ammonia", "mg N/L", 0, 200, undershoot=0.1, decimals=3),
        Quantity("nh4_n", "Ammonium", "mg N/L", 0, 200, undershoot=0.1),
        Quantity("no2_n", "Nitrite", "mg N/L", 0, 100, undershoot=0.1, decimals=3),
        Quantity("no3_n", "Nitrate", "mg N/L", 0, 500, undershoot=0.1),
        Quantity("total_n", "Total nitrogen", "mg N/L", 0, 500, undershoot=0.1),
        Quantity("soil_temp", "Soil temperature", "°C", -40, 80, spike=8, decimals=1),
        Quantity("soil_moisture", "Soil moisture", "%", 0, 100, undershoot=2, decimals=1),
        Quantity("soil_ec", "Soil conductivity", "µS/cm", 0, 25_000, undershoot=5, decimals=0),
        Quantity("soil_ph", "Soil pH", "", 2, 12, spike=1.5, decimals=1),
    )
}
