"""Issues each station's forecast from simple rules."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from gateway.config import Config
from gateway.records import Forecast, Models, Risk, Skill
from gateway.times import FORECAST_STEPS, HOUR, STEP, STEPS_A_DAY

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gateway.pipeline.series import Series

_AHEAD = np.arange(1, FORECAST_STEPS + 1)


class Outlook:
    def __init__(
        self, config: Config, low_do: Mapping[str, float], saved: Mapping[str, bytes]
    ) -> None:
        self._quantities = config.quantities
        self._low_do = low_do

    def issue(
        self, stations: Sequence[Series], models: Models, aerating: Collection[str] = ()
    ) -> list[Forecast]:
        forecasts = []
        for series in stations:
            if series.until is None or series.newest_measured != series.until:
                continue
            history = series.history(STEPS_A_DAY + 1)
            bands = {
                name: np.clip(_band(row), self._quantities[name].low, self._quantities[name].high)
                for name, row in zip(history.quantities, history.values, strict=True)
                if np.isfinite(row[-1])
            }
            end, limit = history.end, self._low_do.get(series.station)
            risk = _risk(bands["do"], end, limit) if limit and "do" in bands else None
            forecasts.append(Forecast(series.station, end, end + 2 * HOUR, bands, risk))
        return forecasts

    def record(self, station: str) -> list[Skill]:
        return []

    def changes(self, final: bool = False) -> dict[str, bytes]:
        return {}


def _band(row: NDArray[np.float64]) -> NDArray[np.float64]:
    middle = np.full(FORECAST_STEPS, row[-1])
    if len(row) > STEPS_A_DAY and np.isfinite(row[0]):
        yesterday = row[1 : FORECAST_STEPS + 1] + (row[-1] - row[0]) * 0.93**_AHEAD
        middle = np.where(np.isfinite(yesterday), yesterday, middle)
    spread = np.nanstd(row) * np.sqrt(_AHEAD / FORECAST_STEPS)
    return np.stack([middle - spread, middle, middle + spread])


def _risk(band: NDArray[np.float64], end: int, limit: float) -> Risk:
    low, middle, high = band.min(axis=1).tolist()
    below = np.flatnonzero(band[1] < limit)
    crossing = end + STEP * (int(below[0]) + 1) if below.size else None
    chance = float(np.interp(limit, [low, middle, high], [0.1, 0.5, 0.9], 0, 1))
    lowest_at = end + STEP * (int(band[1].argmin()) + 1)
    warn = crossing is not None and crossing <= end + 3 * HOUR
    return Risk(end, end + 2 * HOUR, limit, chance, crossing, (low, middle, high), lowest_at, warn)
