"""Searches that choose a network's starting weights without its gradient."""

from forecaster.searches.genetic import genetic, structure_genetic
from forecaster.searches.population import Population, Search, Strategy
from forecaster.searches.swarm import swarm
from forecaster.searches.whale import genetic_whale, whale

__all__ = [
    "Population",
    "Search",
    "Strategy",
    "genetic",
    "genetic_whale",
    "structure_genetic",
    "swarm",
    "whale",
]
