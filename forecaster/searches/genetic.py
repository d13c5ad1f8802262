"""Genetic algorithms on real weights, with or without genes that switch hidden units off."""

from collections.abc import Iterator

import numpy as np

from forecaster.network import Array
from forecaster.searches.population import Population


def genetic(
    population: Population,
    schedule: Iterator[float],
    rng: np.random.Generator,
    *,
    crossover: float = 0.6,
    mutation: float = 0.08,
) -> Iterator[None]:
    """Roulette selection, arithmetic crossover and non-uniform mutation."""
    for progress in schedule:
        mates = _roulette(population.scores, rng)
        crossed = rng.random(len(mates)) < crossover
        children = _blend(population.positions, mates, crossed, rng)
        _mutate(children, mutation, progress, rng)
        population.offer(children)
        yield


def structure_genetic(
    population: Population,
    schedule: Iterator[float],
    rng: np.random.Generator,
    *,
    crossover: float = 0.6,
    mutation: float = 0.08,
) -> Iterator[None]:
    """Also breeds a switch for each hidden unit. One that is off has no weight in the output."""
    shape = population.fitness.shape
    members = len(population.positions)

    def expressed(genes: Array, switches: Array) -> Array:
        switches[~switches.any(axis=1), 0] = True
        positions = genes.copy()
        shape.split(positions).output[:] *= switches[:, None]
        return positions

    genes = population.positions
    switches = rng.random((members, shape.hidden)) < 0.5
    population.positions = expressed(genes, switches)
    population.scores = population.fitness(population.positions)
    for progress in schedule:
        mates = _roulette(population.scores, rng)
        crossed = rng.random(members) < crossover
        children = _blend(genes, mates, crossed, rng)
        _mutate(children, mutation, progress, rng)
        beyond_cut = np.arange(shape.hidden) >= rng.integers(shape.hidden, size=(members, 1))
        child_switches = np.where(crossed[:, None] & beyond_cut, switches, switches[mates])
        child_switches ^= rng.random(switches.shape) < mutation
        better = population.offer(expressed(children, child_switches))
        genes[better], switches[better] = children[better], child_switches[better]
        yield


def _roulette(scores: Array, rng: np.random.Generator) -> Array:
    """A mate for each member, drawn with a chance inverse to its rank.

    By rank and not by loss, since losses soon lie too close together to select anything.
    """
    wheel = np.cumsum(1 / np.arange(1, len(scores) + 1))
    return np.asarray(scores.argsort()[wheel.searchsorted(wheel[-1] * rng.random(len(scores)))])


def _blend(genes: Array, mates: Array, crossed: Array, rng: np.random.Generator) -> Array:
    """Each mate's genes, moved a random part of the way to the member's where they cross."""
    children: Array = genes[mates]
    children += (crossed * rng.random(len(genes), np.float32))[:, None] * (genes - children)
    return children


def _mutate(genes: Array, rate: float, progress: float, rng: np.random.Generator) -> None:
    """Move a share of the genes towards either bound, by less and less as the search goes on."""
    flat = genes.reshape(-1)
    chosen = rng.integers(flat.size, size=rng.binomial(flat.size, rate))
    draws = rng.random(len(chosen), np.float32) * 2 - 1
    part = 1 - np.abs(draws) ** (1 - progress) ** 2
    flat[chosen] += part * (np.sign(draws) - flat[chosen])
