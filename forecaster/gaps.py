"""A first estimate of a series across a gap, and the inputs with which a network improves on it.

The days before the gap show how the series moves with its companions and with the time of day.
Those movements are carried through the gap and pinned to the values at its edges.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from forecaster.network import Array

INPUTS = 23

_FEWEST_PAIRS = 8
_LONGEST_HOLE = 4
_LARGEST_INPUT = 6.0
# Each regression compares values this many steps apart, and forgets with this half-life in days.
_LAGS = (4, 2, 12)
_HALF_LIVES = np.array([3.0, 0.5, 1.0])


class Sketch(NamedTuple):
    """One entry for each step filled. A network's output counts in units of `scale`."""

    estimate: Array
    inputs: Array
    scale: float


def sketch(series: Array, companions: Array, left: int, steps: int, day: int, phase: int) -> Sketch:
    """Describe the first `steps` of the gap after `series[left]`. NaN is a missing value.

    The gap runs to the end of `series`, whose last value is the far edge or, while there is none,
    NaN. A day has `day` steps, and `series[0]` is step `phase` of one.
    """
    closed = not np.isnan(series[-1])
    ahead = np.arange(1.0, steps + 1)
    span = len(series) - 1 - left
    share = ahead / span if closed else 0 * ahead
    line = series[left] + (series[-1] - series[left]) * share if closed else share + series[left]
    drivers, complete = _drivers(series, companions, left, day, phase)
    fitted = _regress(series[: left + 1], drivers[:, : left + 1], complete[: left + 1], day)
    if fitted is None:
        return Sketch(line, np.zeros((steps, INPUTS), np.float32), 0.0)
    slopes, scale = fitted
    inside = slice(left + 1, left + 1 + steps)

    def pin(curves: Array) -> Array:
        """What is left of each curve once the line between the gap's edges is taken away."""
        start = curves[:, left, None]
        return np.asarray(curves[:, inside] - start - (curves[:, -1:] - start) * share)

    filled = _interpolate(series)
    models = slopes @ drivers
    joint = slopes[0, :-4] @ drivers[:-4]
    residual = filled - models[0]
    # Rows: three regressions, the companions' part now, a step later and a step earlier, and
    # what the first regression missed at these hours on earlier days.
    curves = np.zeros((8, len(series)))
    curves[:3], curves[3], curves[4, :-1], curves[5, 1:] = models, joint, joint[1:], joint[:-1]
    curves[4, -1], curves[5, 0] = joint[-1], joint[0]
    earlier = np.arange(left, len(series)) - day * np.arange(span // day + 1, 6)[:, None]
    earlier = earlier[earlier[:, 0] >= np.isnan(series).argmin()]
    if len(earlier):
        curves[6, left:] = residual[earlier].sum(axis=0) / len(earlier)
        curves[7, left:] = filled[earlier].sum(axis=0) / len(earlier)
    main, quick, slow, together, lead, lag, missed, usual = pin(curves)

    near = residual[left]
    far = residual[-1] if closed else near
    recent = np.sort(residual[max(left - day, 0) : left + 1])
    typical = recent[len(recent) // 2]
    before = np.sort(residual[max(left - 8, 0) : left + 1])
    from_left = (1 - share) * (1 - np.exp(-ahead / 2))
    from_right = share * (1 - np.exp((ahead - span) / 2)) if closed else share
    depth = np.minimum(4 * ahead * (1 - share) / 24, 2)
    travel = np.cumsum(np.abs(np.diff(models[0, left:])) + 0.02 * scale)
    warp = (far - near) * (travel[:steps] / travel[-1] - share)
    tweaks = np.array(
        [
            quick - main,
            slow - main,
            lead - together,
            lag - together,
            missed,
            warp,
            (before[len(before) // 2] - near) * from_left,
            (residual[max(left - 2, 0) : left + 1].mean() - near) * from_left,
            (typical - (near + far) / 2) * depth,
            together,
            main - together,
            usual - main,
            (far - near) * from_right,
            (far - near) * from_left,
        ]
    )
    estimate = line + main + _BLEND @ tweaks
    known = filled[max(left - 2 * day, 0) : left + 1]
    lowest, spread = known.min(), known.max() - known.min() + scale
    angle = (phase + left + ahead) * (2 * np.pi / day)
    inputs = np.empty((INPUTS, steps), np.float32)
    inputs[:14] = tweaks / scale
    inputs[14] = 2 * share - 1 if closed else 0
    inputs[15] = depth - 0.5
    inputs[16] = 4 * (estimate - lowest) / spread - 2
    inputs[17] = 4 * (line - lowest) / spread - 2
    inputs[18], inputs[19] = np.sin(angle), np.cos(angle)
    inputs[20] = not closed
    inputs[21] = len(drivers) == 4
    inputs[22] = (models[0, inside] - models[0, left : left + steps]) / scale
    return Sketch(estimate, inputs.T.clip(-_LARGEST_INPUT, _LARGEST_INPUT), scale)


_BLEND = np.array([0.15, 0.25, 0.15, 0.2, 0.15, 0.25, 0.15, 0.15, 0.05, 0, 0, 0, 0, 0])


def _drivers(
    series: Array, companions: Array, left: int, day: int, phase: int
) -> tuple[Array, Array]:
    """The companions that span the gap and two daily waves, and the steps where all are known."""
    known = ~np.isnan(companions)
    own = ~np.isnan(series)
    complete, rows = own, []
    for companion, present in zip(companions, known, strict=True):
        within = present[left + 1 : len(series) - own[-1]]
        if not within.any() or bytes(_LONGEST_HOLE + 1) in present[left:].tobytes():
            continue
        if np.count_nonzero(complete & present) > 0.3 * np.count_nonzero(own):
            complete = complete & present
            rows.append(_interpolate(companion))
    waves = _waves(day)[:, phase % day :][:, : len(series)]
    if left - own.argmax() < 0.8 * day:
        waves = 0 * waves
    return np.vstack([*rows, waves]), complete


@cache
def _waves(day: int) -> Array:
    angle = np.arange(10 * day) * (2 * np.pi / day)
    return np.array([np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)])


def _interpolate(values: Array) -> Array:
    known = np.flatnonzero(values == values)
    if len(known) == len(values):
        return values
    return np.asarray(np.interp(np.arange(len(values)), known, values[known]))


def _regress(
    series: Array, drivers: Array, complete: Array, day: int
) -> tuple[Array, float] | None:
    """Slopes of changes in the series on changes in the drivers, and the size of what they miss.

    Changes, unlike levels, are not led astray by drift. Outliers are weighted down.
    """
    later = np.flatnonzero(complete)
    if len(later) <= _FEWEST_PAIRS:
        return None
    table = np.vstack([drivers, series]).T[later]
    # For each lag, the newest known step at least that far back. Where there is none, no weight.
    earlier = np.searchsorted(later, later - np.array(_LAGS)[:, None], "right") - 1
    apart = np.maximum(later - later[earlier], 1)
    weights = (earlier >= 0) * np.exp2((later - later[-1]) / (day * _HALF_LIVES[:, None])) / apart
    changes = table - table[earlier]
    sizes = np.sqrt(weights[0] @ changes[0] ** 2 / (weights[0].sum() + 1e-300))
    if not sizes[-1] > 0:
        return None
    sizes[-5:-1] = np.minimum(np.array([1, 1, 2, 2]) * (4.4 * apart[0].mean() / day), 1.5)
    sizes[sizes == 0] = np.inf
    changes /= sizes
    ridge = np.eye(len(drivers)) * (0.03 + 4 / len(later))
    slopes = _solve(changes[:1], weights[:1], ridge)
    errors = np.abs(changes[..., -1] - changes[..., :-1] @ slopes[0])
    usual = (weights * errors).sum(axis=1, keepdims=True) / (
        weights.sum(axis=1, keepdims=True) + 1e-300
    )
    slopes = _solve(changes, weights / np.maximum(errors, 0.7 * usual + 1e-9), ridge)
    return slopes * sizes[-1] / sizes[:-1], float(max(usual[0, 0], 0.02) * sizes[-1])


def _solve(changes: Array, weights: Array, ridge: Array) -> Array:
    weights = weights / (weights.sum(axis=1, keepdims=True) + 1e-300)
    products = (changes.transpose(0, 2, 1) * weights[:, None]) @ changes
    return np.linalg.solve(products[:, :-1, :-1] + ridge, products[:, :-1, -1:])[..., 0]
