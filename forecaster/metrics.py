"""The five measures of error that the papers report."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Scores(NamedTuple):
    r2: float  # NaN if the actual values are all the same
    mse: float
    rmse: float
    mape: float  # per cent, over the actual values that are not zero
    mae: float


def score(actual: ArrayLike, predicted: ArrayLike) -> Scores:
    """How well `predicted` matches `actual`, wherever `actual` is not NaN."""
    truth, guess = np.asarray(actual, float).ravel(), np.asarray(predicted, float).ravel()
    if len(truth) != len(guess):
        raise ValueError(f"{len(truth)} actual values, but {len(guess)} predicted")
    known = ~np.isnan(truth)
    if not known.any():
        raise ValueError("there is no actual value to score against")
    truth, errors = truth[known], np.abs(guess - truth)[known]
    mse = float(np.mean(errors**2))
    relative = errors[truth != 0] / np.abs(truth[truth != 0])
    return Scores(
        r2=1 - mse / float(truth.var()) if np.ptp(truth) else np.nan,
        mse=mse,
        rmse=mse**0.5,
        mape=100 * float(relative.mean()) if len(relative) else np.nan,
        mae=float(errors.mean()),
    )
