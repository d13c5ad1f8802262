"""The grey model GM(1,1): exponential growth, fitted to a series' running total."""

import numpy as np

from forecaster.network import Array


def grey_forecast(series: Array, ahead: Array) -> Array:
    """The values `ahead` steps after the last of an evenly spaced, positive series."""
    if len(series) < 4 or not (series > 0).all():
        raise ValueError("GM(1,1) needs at least four values, all above zero")
    unit = series.mean()
    values = series / unit
    totals = values.cumsum()
    background = (totals[1:] + totals[:-1]) / 2
    growth, inflow = np.polyfit(background, values[1:], 1)
    # (1 - e^-g) / g, in a form that also holds for a flat series.
    first_step = -np.expm1(-growth) / growth if growth else 1.0
    steps = len(series) - 1 + ahead
    return np.asarray(unit * (inflow + growth * values[0]) * first_step * np.exp(growth * steps))
