"""A probe that reads in coarse steps is best forecast in those steps."""

import numpy as np

from forecaster.ahead.steps import DAY
from forecaster.network import Array

_FEWEST_REPEATS = DAY // 4


def resolution(past: Array) -> Array:
    """Each window's smallest usual move, or zero unless its last two days often repeat a value."""
    moves = np.sort(np.abs(np.diff(past[:, -2 * DAY :])), axis=1)
    repeats = (moves == 0).sum(axis=1)
    # Not the very smallest, which may be to or from an imputed value.
    usual = np.minimum(repeats + (moves.shape[1] - repeats) // 3, moves.shape[1] - 1)
    return np.asarray(moves[np.arange(len(moves)), usual] * (repeats >= _FEWEST_REPEATS))


def snap(changes: Array, origin: Array, grain: Array) -> Array:
    """Round each row of a three-dimensional array to whole grains from that row's origin."""
    origin, grain = origin[:, None, None], grain[:, None, None]
    grains = np.round((changes - origin) / np.where(grain > 0, grain, 1))
    return np.where(grain > 0, origin + grains * grain, changes)
