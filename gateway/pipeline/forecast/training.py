"""Fits what forecasts need from a farm's history."""

from collections.abc import Sequence

from gateway.config import Config
from gateway.records import History, Models
from gateway.times import DAY

HISTORY_S = 35 * DAY


def train(histories: Sequence[History], current: Models, config: Config) -> Models:
    """New or better models. The simple rules need none."""
    return {}
