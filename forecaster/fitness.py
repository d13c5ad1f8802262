"""The training loss of a whole population of networks, in batched float32 products."""

import numpy as np

from forecaster.losses import Examples
from forecaster.network import Array, Shape


class Fitness:
    """Scores positions, of shape (members, weights). A position times `reach` is a network."""

    def __init__(self, shape: Shape, examples: Examples, reach: Array | float = 1.0) -> None:
        self.shape = shape
        self.reach = reach
        self._examples = examples
        self._x = np.vstack([examples.x.T, np.ones(len(examples))]).astype(np.float32)

    def __call__(self, positions: Array, to_beat: Array | None = None) -> Array:
        layers = self.shape.split((positions * self.reach).astype(np.float32))
        hidden = np.concatenate([layers.hidden, layers.hidden_bias[..., None]], axis=2)
        units = hidden.reshape(-1, len(self._x)) @ self._x
        if self.shape.activation == "tanh":
            np.tanh(units, out=units)
        else:
            units = 0.5 + 0.5 * np.tanh(0.5 * units)
        outputs = layers.output @ units.reshape(len(positions), self.shape.hidden, -1)
        outputs += layers.output_bias[..., None]
        if self.shape.bypass:
            outputs += layers.bypass @ self._x[:-1]
        costs = self._examples.loss.cost(outputs - self._examples.y.T.astype(np.float32))
        if self._examples.weights is not None:
            costs *= self._examples.weights.T
        return np.asarray(costs.mean(axis=(1, 2)), float)
