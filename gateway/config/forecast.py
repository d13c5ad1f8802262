"""How forecasts are made."""

from gateway.config.base import Section


class Forecasting(Section, frozen=True, kw_only=True):
    """The [forecast] table."""
