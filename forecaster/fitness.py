"""The training loss of a whole population of networks, in batched float32 products.

Two things make it quick: the work goes block by block through a buffer that stays in the cache,
and a member is dropped as soon as its loss so far lies well above the score that it has to beat.
"""

import numpy as np

from forecaster.losses import Examples
from forecaster.network import Array, Layers, Shape

_BLOCK = 65_536  # hidden values worked on at once
_MARGIN = 4  # on n rows, a mean loss may stray this share, over √n, from that on all of them


class Fitness:
    """Scores positions, of shape (members, weights). A position times `reach` is a network."""

    def __init__(self, shape: Shape, examples: Examples, reach: Array | float = 1.0) -> None:
        self.shape = shape
        self._reach = np.asarray(reach, np.float32)
        self._loss = examples.loss
        # Mixed rows make each block a fair sample, so a poor member shows early.
        examples = examples.take(np.random.default_rng(0).permutation(len(examples)))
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
        limits = None if to_beat is None else to_beat * self._y.size
        done, rows = 0, self._y.shape[1]
        while done < rows and len(members):
            count = min(rows - done, max(16, _BLOCK // (len(members) * self.shape.hidden)))
            block = slice(self._row, min(self._row + count, rows))
            sums += self._cost(layers, block)
            done, self._row = done + block.stop - block.start, block.stop % rows
            share = min(1, (done + _MARGIN * (done * (1 - done / rows)) ** 0.5) / rows)
            if limits is not None and not (alive := sums <= share * limits).all():
                members, sums, limits = members[alive], sums[alive], limits[alive]
                layers = Layers(*(part[alive] for part in layers))
        scores = np.full(len(positions), np.inf)
        scores[members] = sums / self._y.size
        return scores

    def _layers(self, positions: Array) -> Layers:
        """The networks, with hidden biases as one more input and tanh as their activation."""
        layers = self.shape.split(np.multiply(positions, self._reach, dtype=np.float32))
        hidden = np.concatenate([layers.hidden, layers.hidden_bias[..., None]], axis=2)
        output, output_bias = layers.output, layers.output_bias
        if self.shape.activation == "sigmoid":  # which is (1 + tanh(z / 2)) / 2
            hidden *= 0.5
            output *= 0.5
            output_bias += output.sum(axis=2)
        return Layers(hidden, layers.hidden_bias, output, output_bias[..., None], layers.bypass)

    def _cost(self, layers: Layers, block: slice) -> Array:
        x = self._x[:, block]
        hidden = layers.hidden.reshape(-1, len(x))
        size = len(hidden) * x.shape[1]
        if len(self._buffer) < size:
            self._buffer = np.empty(max(size, _BLOCK), np.float32)
        units = np.matmul(hidden, x, out=self._buffer[:size].reshape(len(hidden), -1))
        np.tanh(units, out=units)
        errors = layers.output @ units.reshape(len(layers.output), self.shape.hidden, -1)
        errors += layers.output_bias
        if self.shape.bypass:
            errors += layers.bypass @ x[:-1]
        errors -= self._y[:, block]
        costs = self._loss.cost(errors.swapaxes(1, 2))
        if self._weights is not None:
            costs *= self._weights[block]
        return np.asarray(costs.sum(axis=(1, 2)))
