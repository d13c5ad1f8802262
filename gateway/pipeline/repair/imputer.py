"""Estimates what a probe would have read in a gap: a local regression, improved by a network."""

import contextlib

import numpy as np

from forecaster.gaps import INPUTS, Sketch, sketch
from forecaster.network import Array, Network
from gateway.pipeline.repair.findings import OXYGEN_UNITS, Tracks, independent
from gateway.pipeline.repair.track import usable_values
from gateway.records import Models
from gateway.times import HOUR, STEP, STEPS_A_DAY

FILLED_STEPS = 6 * HOUR // STEP
CONTEXT_STEPS = 5 * STEPS_A_DAY
# Across so short a gap, with no other sensor to go by, nothing beats a straight line by much.
SHORT_GAP = 3


def model_name(quantity: str) -> str:
    return f"repair-{quantity}"


def load_network(models: Models, quantity: str) -> Network | None:
    """The quantity's network, unless it has none or a damaged one."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        network = Network.from_arrays(models[model_name(quantity)])
        if (network.shape.inputs, network.shape.outputs) == (INPUTS, 1):
            return network
    return None


def compress(quantity: str, values: Array) -> Array:
    """Oxygen swings far more by day than near dawn; its square root evens that out."""
    unit = OXYGEN_UNITS.get(quantity)
    return np.sqrt(values / unit + 1) if unit else values


def expand(quantity: str, values: Array) -> Array:
    unit = OXYGEN_UNITS.get(quantity)
    return (np.maximum(values, 1) ** 2 - 1) * unit if unit else values


def describe(quantity: str, rows: Array, left: int, first_stamp: int) -> Sketch:
    """Sketch the gap after step `left` of the first row, with the other rows as companions."""
    steps = min(rows.shape[1] - 1 - left - int(not np.isnan(rows[0, -1])), FILLED_STEPS)
    series = compress(quantity, rows[0])
    return sketch(series, rows[1:], left, steps, STEPS_A_DAY, first_stamp // STEP)


def impute(tracks: Tracks, name: str, left: int, last: int, models: Models) -> list[float]:
    """Values for the steps after `left`, from nothing later than `last`.

    That is the gap's far edge or, while it has none, the step to estimate.
    """
    track = tracks[name]
    others = [other for key, other in tracks.items() if independent(name, key)]
    near, far = track.believed[left], track.usable(last)
    closed = far == far
    if last - left - closed <= SHORT_GAP and not any(
        other.has_usable(left + 1, last + 1 - closed) for other in others
    ):
        slope = (far - near) / (last - left) if closed else 0.0
        return [near + slope * ahead for ahead in range(1, last - left + 1)]
    start = left + 1 - CONTEXT_STEPS
    rows = usable_values([track, *others], start, last + 1)
    gap = describe(name, rows, CONTEXT_STEPS - 1, track.first + start * STEP)
    estimate = gap.estimate
    if network := load_network(models, name):
        estimate = estimate + gap.scale * np.nan_to_num(network.predict(gap.inputs)[:, 0])
    # Water that did something it had not done for days is not ours to invent.
    lowest, highest = np.fmin.reduce(rows[0]), np.fmax.reduce(rows[0])
    margin = (highest - lowest) / 10
    floor = max(lowest - margin, track.quantity.low)
    ceiling = min(highest + margin, track.quantity.high)
    values: list[float] = expand(name, estimate).clip(floor, ceiling).tolist()
    return values
