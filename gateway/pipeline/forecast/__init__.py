"""Forecasts of every quantity for the next 12 hours, and the risk of low oxygen."""

from gateway.pipeline.forecast.outlook import Outlook
from gateway.pipeline.forecast.training import HISTORY_S, train

__all__ = ["HISTORY_S", "Outlook", "train"]
