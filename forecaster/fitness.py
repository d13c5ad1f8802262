"""The training loss of a whole population of networks, in batched float32 products.

Three things make it quick: the work goes block by block through a buffer that stays in the cache;
units are worked out from exp, which takes about half the time of tanh with AVX2; and a member is
dropped as soon as its loss so far lies well above the score that it has to beat.
"""

import numpy as np

from forecaster.losses import Examples
from forecaster.network import Array, Layers, Shape

_BLOCK = 65_536  # hidden values worked on at once
_MARGIN = 8  # on n rows, a mean loss may stray this share, over √n, from that on all of them


class Fitness:
    """Scores positions, of shape (members, weights). A position times `reach` is a network."""

    def __init__(self, shape: Shape, examples: Examples, reach: Array | float = 1.0) -> None:
        self.shape = shape
        self._reach = np.asarray(reach, np.float32)
        self._loss = examples.loss
        # Mixed rows make each block a fair sample, so a poor member shows early.
        # They are laid out twice, so that a block may run past the last row.
        self._rows = len(examples)
        examples = examples.take(np.tile(np.random.default_rng(0).permutation(self._rows), 2))
        self._x = np.vstack([examples.x.T, np.ones(len(examples))]).astype(np.float32, order="C")
        self._y = examples.y.T.astype(np.float32, order="C")
        self._weights = None if examples.weights is None else examples.weights.astype(np.float32)
        self._buffer = np.empty(0, np.float32)
        # Each call goes on where the last stopped, so an outlier cannot spoil every first block.
        self._row = 0

    def __call__(self, positions: Array, to_beat: Array | None = None) -> Array:
        """Each member's mean loss, or infinity once it is all but sure to exceed its `to_beat`."""
        layers = self._layers(positions)
        members = np.arange(len(positions))
        sums = np.zeros(len(positions))
        done, rows = 0, self._rows
        cells = rows * self.shape.outputs
        limits = None if to_beat is None else to_beat * cells
        while done < rows and len(members):
            blocks_left = max(1, round((rows - done) * len(members) * self.shape.hidden / _BLOCK))
            count = -(-(rows - done) // blocks_left)
            sums += self._cost(layers, slice(self._row, self._row + count))
            done, self._row = done + count, (self._row + count) % rows
            share = min(1, (done + _MARGIN * (done * (1 - done / rows)) ** 0.5) / rows)
            if limits is not None and not (alive := sums <= share * limits).all():
                members, sums, limits = members[alive], sums[alive], limits[alive]
                layers = Layers(*(part[alive] for part in layers))
        scores = np.full(len(positions), np.inf)
        scores[members] = sums / cells
        return scores

    def _layers(self, positions: Array) -> Layers:
        """The networks, with hidden biases as one more input and 1 / (1 + exp z) as their units."""
        layers = self.shape.split(np.multiply(positions, self._reach, dtype=np.float32))
        hidden = np.concatenate([layers.hidden, layers.hidden_bias[..., None]], axis=2)
        output, output_bias = layers.output, layers.output_bias
        if self.shape.activation == "tanh":  # which is 1 - 2 / (1 + exp(2z))
            hidden *= 2
            output_bias += output.sum(axis=2)
            output *= -2
        else:
            hidden *= -1
        return Layers(hidden, layers.hidden_bias, output, output_bias[..., None], layers.bypass)

    def _cost(self, layers: Layers, block: slice) -> Array:
        x = self._x[:, block]
        hidden = layers.hidden.reshape(-1, len(x))
        size = len(hidden) * x.shape[1]
        if len(self._buffer) < size:
            self._buffer = np.empty(max(size, _BLOCK), np.float32)
        units = np.matmul(hidden, x, out=self._buffer[:size].reshape(len(hidden), -1))
        with np.errstate(over="ignore"):
            np.exp(units, out=units)
        units += 1
        np.divide(np.float32(1), units, out=units)
        errors = layers.output @ units.reshape(len(layers.output), self.shape.hidden, -1)
        errors += layers.output_bias
        if self.shape.bypass:
            errors += layers.bypass @ x[:-1]
        errors -= self._y[:, block]
        costs = self._loss.cost(errors.swapaxes(1, 2))
        if self._weights is not None:
            costs *= self._weights[block]
        return np.asarray(costs.sum(axis=(1, 2)))
