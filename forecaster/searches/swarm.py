"""Particle swarm optimisation. The population holds each particle's best position so far."""

from collections.abc import Iterator

import numpy as np

from forecaster.searches.population import Population


def swarm(
    population: Population,
    schedule: Iterator[float],
    rng: np.random.Generator,
    *,
    inertia: tuple[float, float] = (1.2, 0.4),
    adaptive: bool = False,
    attraction: float = 2.0,
    constriction: float = 0.729,
    speeds: tuple[float, float] = (-0.2, 0.2),
) -> Iterator[None]:
    """Inertia falls with time or, if `adaptive`, follows the share of particles that improved."""
    high, low = inertia
    positions = population.positions.copy()
    velocities = np.zeros_like(positions)
    success = 1.0
    for progress in schedule:
        own, social = attraction * rng.random((2, *positions.shape), np.float32)
        velocities *= low + (high - low) * (success if adaptive else 1 - progress)
        velocities += own * (population.positions - positions)
        velocities += social * (population.best - positions)
        velocities *= constriction
        velocities.clip(*speeds, out=velocities)
        positions += velocities
        positions.clip(-1, 1, out=positions)
        success = np.count_nonzero(population.offer(positions)) / len(positions)
        yield
