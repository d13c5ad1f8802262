"""How a series has lately moved with its companions and with the time of day."""

from functools import cache
from typing import NamedTuple

import numpy as np

from forecaster.network import Array

WAVES = 4

_FEWEST_VALUES = 9
_LONGEST_HOLE = 4
_TINY = 1e-300
# Three regressions: a main, a quick and a slow one. Each compares values this many steps apart,
# and forgets with this half-life in days.
_LAGS = np.array([[6], [2], [16]])
_HALF_LIVES = np.array([[3.0], [0.5], [1.0]])
_HARMONICS = np.array([1, 1, 2, 2])


class LocalFit(NamedTuple):
    #: The companions in use, then the daily waves, by steps.
    drivers: Array
    #: For each regression, one slope a driver.
    slopes: Array
    #: The usual error of the main regression.
    scale: float


def fit_before(
    series: Array, companions: Array, left: int, day: int, phase: int
) -> LocalFit | None:
    """Fit on the steps up to `left`, with the companions that are also known after it.

    Changes are regressed on changes, which drift cannot lead astray. Returns None if too few
    values are known, or all are the same.
    """
    drivers, known = _drivers(series, companions, left, day, phase)
    later = known[: left + 1].nonzero()[0]
    if len(later) < _FEWEST_VALUES:
        return None
    # For each lag, the newest known step at least that far back; -1 where there is none.
    earlier = later.searchsorted(later - _LAGS, "right") - 1
    apart = np.maximum(later - later[earlier], 1)
    weights = _shares((earlier >= 0) / apart * np.exp2((later - left) / (day * _HALF_LIVES)))
    table = np.concatenate([drivers, series[None]]).T[later]
    changes = table - table.take(earlier, axis=0)

    sizes = np.sqrt(weights[0] @ changes[0] ** 2)
    if not sizes[-1] > 0:
        return None
    # A wave is judged by what it could change, lest rare samples that miss it make it look tiny.
    turn = 2 * np.pi / day * (weights[0] @ apart[0])
    sizes[-1 - WAVES : -1] = np.minimum(0.7 * turn * _HARMONICS, 1.5)
    sizes[sizes == 0] = np.inf
    changes *= 1 / sizes

    # Where a companion and the clock tell the same story, the companion is the better witness.
    penalties = np.concatenate([np.full(len(drivers) - WAVES, 0.25), _HARMONICS])
    ridge = np.diag(penalties * (0.03 + 4 / len(later)))
    first = _solve(changes[:1], weights[:1], ridge)[0]
    errors = np.abs(changes @ np.append(-first, 1))
    usual = (weights * errors).sum(axis=1, keepdims=True)
    robust = _shares(weights / np.maximum(errors, 0.7 * usual + 1e-9))
    slopes = _solve(changes, robust, ridge) * (sizes[-1] / sizes[:-1])
    return LocalFit(drivers, slopes, float(max(usual[0, 0], 0.02) * sizes[-1]))


def interpolate(values: Array) -> Array:
    """With straight lines in place of NaN."""
    known = (values == values).nonzero()[0]
    if len(known) == len(values):
        return values
    return np.asarray(np.interp(np.arange(len(values)), known, values[known]))


def _drivers(
    series: Array, companions: Array, left: int, day: int, phase: int
) -> tuple[Array, Array]:
    """The drivers, and the steps at which they and the series were all measured."""
    own = series == series
    known, rows = own, []
    for companion, present in zip(companions, companions == companions, strict=True):
        inside = present[left + 1 : len(series) - own[-1]]
        spans_gap = inside.any() and bytes(_LONGEST_HOLE + 1) not in present[left:].tobytes()
        if spans_gap and np.count_nonzero(known & present) > 0.2 * np.count_nonzero(own):
            known = known & present
            rows.append(interpolate(companion))
    waves = _waves(day).take(np.arange(len(series)) + phase % day, axis=1, mode="wrap")
    if left - own.argmax() < 0.8 * day:  # a part of a day says little about the rest
        waves[:] = 0
    return np.array([*rows, *waves]), known


@cache
def _waves(day: int) -> Array:
    angle = np.arange(day) * (2 * np.pi / day)
    return np.array([np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)])


def _shares(weights: Array) -> Array:
    return np.asarray(weights / (weights.sum(axis=1, keepdims=True) + _TINY))


def _solve(changes: Array, weights: Array, ridge: Array) -> Array:
    """Ridge regressions of the last column on the others, one for each row of `weights`."""
    products = (changes.transpose(0, 2, 1) * weights[:, None]) @ changes
    return np.linalg.solve(products[:, :-1, :-1] + ridge, products[:, :-1, -1:])[..., 0]
