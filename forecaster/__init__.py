"""Numerics on numpy arrays. Knows nothing of stations, files or clocks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forecaster.metrics import score
    from forecaster.model import Method, Model, fit
    from forecaster.presets import PRESETS

__all__ = ["PRESETS", "Method", "Model", "fit", "score"]

_HOMES = {"PRESETS": "presets", "score": "metrics"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `forecaster.names` can be had without numpy.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'model')}"), name)
