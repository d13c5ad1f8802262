"""Trains the imputer's networks."""

from collections.abc import Sequence

from gateway.config import Config
from gateway.records import History, Models


def train(histories: Sequence[History], current: Models, config: Config) -> Models:
    """New models, and those that have earned the place of a current one."""
    return {}
