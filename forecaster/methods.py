"""Named methods: a search for the starting weights, then a trainer."""

from dataclasses import replace
from functools import partial

import numpy as np

from forecaster.losses import SQUARED, Examples, Loss
from forecaster.names import DEFAULT_METHOD, method_name
from forecaster.network import Array, Network, Shape
from forecaster.searches import Search, genetic, genetic_whale, structure_genetic, swarm, whale
from forecaster.trainers import Adam, DecayByTrial, Trainer

EFFORT = 4e8  # enough for a full swarm on a week of samples and a hundred weights

SEARCHES: dict[str, Search | None] = {
    "bp": None,
    "pso-bp": Search(swarm, 20, 200),
    "apso-bp": Search(partial(swarm, adaptive=True), 20, 200),
    "ga-bp": Search(genetic, 100, 100),
    "ga-lm": Search(structure_genetic, 100, 100),
    "woa-bp": Search(whale, 50, 100),
    "ga-woa-bp": Search(partial(genetic_whale, mutation=0.08), 50, 100),
}


def named_search(method: str, effort: float = EFFORT) -> Search | None:
    search = SEARCHES[method_name(method)]
    return search and replace(search, effort=effort)


def usual_trainer(shape: Shape) -> Trainer:
    """Levenberg-Marquardt while its matrix is small, and Adam beyond."""
    return DecayByTrial() if shape.size <= 400 else Adam()


def train(
    x: Array,
    y: Array,
    method: str = DEFAULT_METHOD,
    *,
    hidden: int = 12,
    bypass: bool = False,
    weights: Array | None = None,
    loss: Loss = SQUARED,
    trainer: Trainer | None = None,
    start: Network | None = None,
    effort: float = EFFORT,
    seed: int = 0,
) -> Network:
    """Train a network on inputs and targets that are already of about unit size.

    A `start` with the right inputs and outputs is refined instead of searching afresh.
    """
    search = named_search(method, effort)
    examples = Examples.of(x, y, weights, loss)
    shape = Shape(x.shape[1], hidden, examples.y.shape[1], bypass)
    rng = np.random.default_rng(seed)
    if start is None or replace(start.shape, hidden=hidden) != shape:
        start = search(shape, examples, rng).network if search else Network.random(shape, rng)
    return (trainer or usual_trainer(shape))(start, examples, rng).network
