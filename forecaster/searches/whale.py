"""The whale optimisation algorithm, and its hybrid with the genetic algorithm."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

import numpy as np

from forecaster.searches.genetic import genetic
from forecaster.searches.population import Population


def whale(
    population: Population,
    schedule: Iterator[float],
    rng: np.random.Generator,
    *,
    spiral: float = 1.0,
    weight: tuple[float, float] = (1.0, 1.0),
) -> Iterator[None]:
    """Each whale encircles the best, spirals towards it, or searches towards a random other.

    `weight` scales the length of a move, from the first iteration to the last.
    """
    members = len(population.positions)
    for progress in schedule:
        positions, best = population.positions, population.best
        # Drawn for each weight: one draw for a whole whale would move all its weights one way.
        draws = 2 * rng.random(positions.shape, np.float32) - 1
        urge, coin = rng.random((2, members, 1), np.float32)
        urge *= 2 * (1 - progress)
        spirals = coin < 0.5
        searches = ~spirals & (urge >= 1)
        prey = np.where(searches, positions[rng.integers(members, size=members)], best)
        sway = np.where(spirals, 1, 2 * rng.random(positions.shape, np.float32))
        length = np.where(spirals, np.exp(spiral * draws) * np.cos(2 * np.pi * draws), urge * draws)
        length *= weight[0] + (weight[1] - weight[0]) * progress
        population.offer((prey + length * np.abs(sway * prey - positions)).clip(-1, 1))
        yield


def genetic_whale(
    population: Population,
    schedule: Iterator[float],
    rng: np.random.Generator,
    *,
    preference: float = 0.5,
    block: int = 5,
    crossover: float = 0.7,
    mutation: float = 0.7,
    weight: tuple[float, float] = (0.9, 0.5),
) -> Iterator[None]:
    """One population. A draw above `preference` gives the next block to whales, else to genes."""
    hunt = partial(whale, weight=weight)
    breed = partial(genetic, crossover=crossover, mutation=mutation)
    for progress in schedule:
        strategy = hunt if rng.random() > preference else breed
        yield from strategy(population, chain([progress], islice(schedule, block - 1)), rng)
