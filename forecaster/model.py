"""`fit`: from arrays in their own units to a model that predicts in those units."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from forecaster.losses import Examples
from forecaster.methods import named_search, usual_trainer
from forecaster.names import DEFAULT_METHOD
from forecaster.network import Activation, Array, Network, Shape
from forecaster.scalers import Scaler
from forecaster.searches import Search
from forecaster.trainers import Trainer


@dataclass(frozen=True)
class Method:
    """Everything that decides how a network is fitted."""

    search: Search | None = None
    trainer: Trainer | None = None  # None suits the trainer to the network's size
    hidden: int | range = 12  # a range is settled by trial
    activation: Activation = "tanh"
    bypass: bool = False
    span: tuple[float, float] | None = None  # columns are scaled onto it; None standardises


@dataclass(frozen=True, eq=False)
class Model:
    network: Network
    inputs: Scaler
    targets: Scaler
    #: The loss on scaled targets after each iteration of the search, and each training step.
    search_curve: list[float] = field(default_factory=list, repr=False)
    training_curve: list[float] = field(default_factory=list, repr=False)

    def predict(self, x: ArrayLike) -> Array:
        """One prediction for each row of `x`, shaped as the targets were."""
        rows, shape = _rows(x), self.network.shape
        if rows.shape[1] != shape.inputs:
            raise ValueError(f"x must have shape (rows, {shape.inputs}), not {np.shape(x)}")
        outputs = self.network.predict(self.inputs.apply(rows))
        return self.targets.undo(outputs if self.targets.offset.ndim else outputs[:, 0])

    def to_arrays(self) -> dict[str, Array]:
        """Plain arrays for `numpy.savez`."""
        scalers = {"inputs": np.array(self.inputs), "targets": np.array(self.targets)}
        return self.network.to_arrays() | scalers

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        network = Network.from_arrays(arrays)
        if not {"inputs", "targets"} <= arrays.keys():
            raise ValueError("this is a bare network: load it with Network.from_arrays")
        return cls(network, Scaler(*arrays["inputs"]), Scaler(*arrays["targets"]))


def fit(
    x: ArrayLike,
    y: ArrayLike,
    method: str | Method = DEFAULT_METHOD,
    *,
    hidden: int | range | None = None,
    seed: int = 0,
) -> Model:
    """Fit `y`, of shape (rows,) or (rows, outputs), from `x`. NaN targets are skipped."""
    if isinstance(method, str):
        method = Method(named_search(method), bypass=True)
    x, y = _rows(x), np.asarray(y, float)
    Examples.of(x, y)  # refuses bad arrays before they are scaled
    y = np.where(np.isfinite(y), y, np.nan)
    if np.isnan(y).all(axis=0).any():
        raise ValueError("a column of y has no known value: leave it out")
    size = method.hidden if hidden is None else hidden
    if isinstance(size, range):
        size = _size_by_trial(x, y, method, size, seed)
    inputs, targets = Scaler.of(x, method.span), Scaler.of(y, method.span)
    examples = Examples.of(inputs.apply(x).astype(np.float32), targets.apply(y))
    shape = Shape(x.shape[1], size, examples.y.shape[1], method.bypass, method.activation)
    rng = np.random.default_rng(seed)
    start, search_curve = (
        method.search(shape, examples, rng) if method.search else (Network.random(shape, rng), [])
    )
    trainer = method.trainer or usual_trainer(shape)
    network, training_curve = trainer(start, examples, rng)
    return Model(network, inputs, targets, search_curve, training_curve)


def _size_by_trial(x: Array, y: Array, method: Method, sizes: range, seed: int) -> int:
    """The size that best predicts the last fifth of the known rows from the others."""
    known = ~np.isnan(y.reshape(len(y), -1)).all(axis=1)
    x, y = x[known], y[known]
    split = len(x) - max(1, len(x) // 5)
    if not sizes or split < 2:
        raise ValueError("a trial of hidden sizes needs at least one size and three rows")

    def error(size: int) -> float:
        model = fit(x[:split], y[:split], method, hidden=size, seed=seed)
        return float(
            np.nanmean(((model.predict(x[split:]) - y[split:]) / model.targets.scale) ** 2)
        )

    return min(sizes, key=error)


def _rows(x: ArrayLike) -> Array:
    values = np.asarray(x, float)
    return values.reshape(-1, 1) if values.ndim < 2 else values
