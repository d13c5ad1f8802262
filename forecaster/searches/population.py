"""What every search shares: a scored population, and the loop that moves it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from forecaster.fitness import Fitness
from forecaster.losses import Examples
from forecaster.network import Array, Network, Shape
from forecaster.trainers import Trained


class Population:
    """Positions in the box [-1, 1], each with its score. Lower is better."""

    def __init__(self, fitness: Fitness, positions: Array) -> None:
        self.fitness = fitness
        self.positions = positions
        self.scores = fitness(positions)

    @property
    def best(self) -> Array:
        return np.asarray(self.positions[self.scores.argmin()])

    def offer(self, positions: Array) -> Array:
        """Move each member to its new position if that is better. Says which members moved."""
        scores = self.fitness(positions, to_beat=self.scores)
        better: Array = scores < self.scores
        self.positions[better] = positions[better]
        self.scores[better] = scores[better]
        return better


# A strategy improves the population in place, and yields after each step. It is given how far
# the search has come at each step, from 0 to 1. It must never lose the best member.
Strategy = Callable[[Population, Iterator[float], np.random.Generator], Iterator[None]]


@dataclass(frozen=True)
class Search:
    """A strategy and its budget."""

    strategy: Strategy
    members: int
    iterations: int
    goal: float = 0.0
    reach: float | None = None  # the largest weight; None suits each weight to its layer
    effort: float = np.inf  # the most members × iterations × rows × weights to spend

    def __call__(self, shape: Shape, examples: Examples, rng: np.random.Generator) -> Trained:
        examples, iterations = self._afford(shape, examples, rng)
        reach = shape.reach() if self.reach is None else self.reach
        positions = rng.uniform(-1, 1, (self.members, shape.size)).astype(np.float32)
        if self.reach is None:
            # Among thousands of weights, no random position comes near a plain start.
            positions[0] = Network.random(shape, rng).weights / reach
        population = Population(Fitness(shape, examples, reach), positions)
        curve = []
        for _ in self.strategy(population, iter(np.linspace(0, 1, iterations).tolist()), rng):
            curve.append(float(population.scores.min()))
            if curve[-1] <= self.goal:
                break
        return Trained(Network(shape, population.best.astype(float) * reach).pruned(), curve)

    def _afford(
        self, shape: Shape, examples: Examples, rng: np.random.Generator
    ) -> tuple[Examples, int]:
        """Keep within `effort`: first by drawing fewer rows, then by stopping sooner."""
        row_steps = self.effort / (self.members * shape.size)
        if row_steps >= len(examples) * self.iterations:
            return examples, self.iterations
        rows = min(len(examples), max(256, int(row_steps / self.iterations)))
        drawn = examples.take(rng.choice(len(examples), rows, replace=False))
        return drawn, max(2, min(self.iterations, int(row_steps / rows)))
