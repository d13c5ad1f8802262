"""Scalers bring each column to about unit size. A constant column is only shifted."""

from typing import NamedTuple, Self

import numpy as np

from forecaster.network import Array


class Scaler(NamedTuple):
    offset: Array
    scale: Array

    @classmethod
    def of(cls, values: Array, span: tuple[float, float] | None = None) -> Self:
        """Map each column's range onto `span`, or without one standardise it. NaN is skipped."""
        lowest, highest = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        varies = highest > lowest
        if span is None:
            return cls(np.nanmean(values, axis=0), np.where(varies, np.nanstd(values, axis=0), 1))
        scale = np.where(varies, (highest - lowest) / (span[1] - span[0]), 1)
        return cls(lowest - span[0] * scale, scale)

    def apply(self, values: Array) -> Array:
        return np.asarray((values - self.offset) / self.scale)

    def undo(self, scaled: Array) -> Array:
        return np.asarray(scaled * self.scale + self.offset)
