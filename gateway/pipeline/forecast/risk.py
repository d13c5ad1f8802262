"""From a forecast of oxygen to the risk of a low, and whether to warn of it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from forecaster.ahead.steps import DAY, QUANTILES
from forecaster.network import Array
from gateway.records import Risk
from gateway.times import HOUR, STEP

_P90_LOG_ODDS = math.log(QUANTILES[-1] / QUANTILES[0])
# These two are in log odds, beside those of `warn_chance`.
_HYSTERESIS = 1.2
_DOUBTFUL_START = 1.5
_REST_S = 2 * HOUR
_PROJECTED_STEPS = 8
_AROUND = np.arange(-8, 9)
_SAME_HOURS = (-1 - DAY * np.arange(1, 4)[:, None] + _AROUND).ravel()


class Oxygen(NamedTuple):
    """One station's recent DO and its forecast, in mg/L."""

    past: Array
    knows_day: bool
    median: Array
    #: The p10, p50 and p90 of the lowest value within 3 hours, and within 12.
    lowest_soon: Sequence[float]
    lowest: Sequence[float]


class Vigil(Struct):
    """What one station's warning remembers."""

    warning: bool = False
    #: When the forecast behind this state expires.
    expires: int = 0
    last_low: int = 0
    #: The log odds of a low soon, at `based_on` and at the forecast before.
    based_on: int = 0
    odds: float = 0.0
    odds_before: float = 0.0


def assess(
    oxygen: Oxygen, limit: float, vigil: Vigil, based_on: int, expires: int, warn_chance: float
) -> Risk:
    """Bring `vigil` up to date, and return the risk."""
    is_low = bool(oxygen.past[-1] < limit)
    projected = None if is_low else _projected_crossing(oxygen, limit)
    _advance(vigil, _log_odds(oxygen.lowest_soon, limit), based_on, expires)
    threshold = math.log(warn_chance / (1 - warn_chance))
    if is_low:
        vigil.last_low = based_on
    elif vigil.warning:
        vigil.warning = projected is not None or vigil.odds > threshold - _HYSTERESIS
    elif based_on - vigil.last_low > _REST_S:
        # One odd sample often rights itself, so a sudden leap in the odds waits for the next.
        steady = min(vigil.odds, vigil.odds_before + _DOUBTFUL_START)
        vigil.warning = projected is not None or steady > threshold

    odds = max(_log_odds(oxygen.lowest, limit), vigil.odds, threshold if projected else -math.inf)
    chance = 1.0 if is_low else 1 / (1 + math.exp(-odds))
    lowest_at = int(oxygen.median.argmin()) + 1
    crossing = 0 if is_low else _crossing(oxygen.median, limit, projected)
    if crossing is None and chance > 0.5:
        crossing = lowest_at
    low, likely, high = oxygen.lowest
    return Risk(
        based_on,
        expires,
        limit,
        chance,
        None if crossing is None else based_on + crossing * STEP,
        (low, likely, high),
        based_on + lowest_at * STEP,
        vigil.warning,
    )


def _advance(vigil: Vigil, odds: float, based_on: int, expires: int) -> None:
    if not vigil.based_on <= based_on < vigil.expires:  # after a silence, or a clock step back
        vigil.warning, vigil.last_low, vigil.odds_before = False, 0, odds
    elif based_on > vigil.based_on:
        vigil.odds_before = vigil.odds
    vigil.based_on, vigil.expires, vigil.odds = based_on, expires, odds


def _log_odds(quantiles: Sequence[float], limit: float) -> float:
    """Of being under the limit, from a logistic curve through the median and the nearer tail."""
    low, median, high = quantiles
    width = max(median - low if limit < median else high - median, 0.02)
    return min(max(_P90_LOG_ODDS * (limit - median) / width, -20), 20)


def _crossing(median: Array, limit: float, projected: int | None) -> int | None:
    first = int((median < limit).argmax())
    return min(first + 1, projected or first + 1) if median[first] < limit else projected


def _projected_crossing(oxygen: Oxygen, limit: float) -> int | None:
    """Steps until a steady fall meets the limit, if it soon does and is new to this pond.

    A model that has only seen aerated nights expects every fall to level off. So where the pond is
    lower than on recent days at these hours, or has no such days, a straight line has its say.
    """
    last_hour = oxygen.past[-5:].tolist()
    falls = sorted(before - after for before, after in pairwise(last_hour))
    fall, now = (falls[1] + falls[2]) / 2, last_hour[-1]
    if falls[0] <= 0 or now - _PROJECTED_STEPS * fall >= limit:
        return None
    if oxygen.knows_day and now > oxygen.past[_SAME_HOURS].min():
        return None
    return int((now - limit) / fall) + 1
