"""Trains one network a quantity, on gaps cut at random into the farm's own measurements."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forecaster import methods
from forecaster.losses import Huber
from forecaster.network import Array, Network
from forecaster.trainers import Adam
from gateway.config import Config
from gateway.pipeline.repair.findings import OXYGEN_UNITS, independent
from gateway.pipeline.repair.imputer import (
    CONTEXT_STEPS,
    FILLED_STEPS,
    SHORT_GAP,
    compress,
    describe,
    load_network,
    model_name,
)
from gateway.records import History, Models
from gateway.times import DAY, STEP, STEPS_A_DAY

_HIDDEN = 16
_SEARCH_EFFORT = 4e7
_LEAST_HISTORY = 3 * STEPS_A_DAY
_LONGEST_WAIT_DAYS, _LONGEST_OXYGEN_WAIT_DAYS = 28, 14
_STEPS_FOR_A_GAP = 12
_FEWEST_GAPS, _MOST_GAPS, _MOST_OXYGEN_GAPS = 60, 200, 700
_HELD_OUT = 0.25


class _Source(NamedTuple):
    """One station's measurements: the quantity's own row, then those of its companions."""

    rows: Array
    first_stamp: int


class _Lessons(NamedTuple):
    """One entry for each hidden measurement."""

    inputs: Array
    targets: Array
    #: Turn an error in the target into one in the quantity's own unit.
    weights: Array
    stamps: Array

    def where(self, chosen: Array) -> "_Lessons":
        return _Lessons(*(column[chosen] for column in self))

    def error(self, network: Network | None) -> float:
        outputs = network.predict(self.inputs)[:, 0] if network else 0
        return float(self.weights @ np.abs(outputs - self.targets))


def train(histories: Sequence[History], current: Models, config: Config) -> Models:
    """New models, and those that have earned the place of a current one."""
    if not config.repair.enabled:
        return {}
    trained: Models = {}
    for quantity in sorted({name for history in histories for name in history.quantities}):
        holders = [history for history in histories if quantity in history.quantities]
        end, method = max(history.end for history in holders), config.repair.method_for(quantity)
        if quantity == "do_sat" or not _is_due(current, quantity, end, method):
            continue
        sources = [_source(history, quantity) for history in holders]
        if model := _train_one(quantity, sources, current, method, end):
            trained[model_name(quantity)] = model
    return trained


def _is_due(current: Models, quantity: str, end: int, method: str) -> bool:
    """The regression follows the pond from day to day, so the network can wait much longer."""
    try:
        model = current[model_name(quantity)]
        trained, wait_days = map(int, model["schedule"])
        intact = "weights" not in model or load_network(current, quantity)
    except (KeyError, TypeError, ValueError):
        return True
    days = (end - trained) // DAY
    changed = str(model.get("method")) != method
    return changed or not intact or (days != 0 and days % max(wait_days, 1) == 0)


def _source(history: History, quantity: str) -> _Source:
    names = history.quantities
    chosen = [names.index(quantity)]
    chosen += [
        row for row, name in enumerate(names) if independent(quantity, name) and name != "do_sat"
    ]
    rows = np.where(history.measured[chosen], history.values[chosen], np.nan)
    return _Source(rows, history.end - (rows.shape[1] - 1) * STEP)


def _train_one(
    quantity: str, sources: list[_Source], current: Models, method: str, end: int
) -> dict[str, Array] | None:
    known = [np.flatnonzero(~np.isnan(source.rows[0])) for source in sources]
    longest = max((int(steps[-1] - steps[0]) for steps in known if len(steps)), default=0)
    if longest < _LEAST_HISTORY:
        return None
    rng = np.random.default_rng(abs(end))
    lessons = _cut_gaps(quantity, sources, known, rng)
    longest_wait = _LONGEST_OXYGEN_WAIT_DAYS if quantity == "do" else _LONGEST_WAIT_DAYS
    wait_days = min(2 * longest // STEPS_A_DAY, longest_wait)
    label = {"schedule": np.array([end, wait_days]), "method": np.array(method)}
    old = load_network(current, quantity)
    # With no network to be had, the label alone says so, and when to try again.
    unchanged = None if old else label
    if lessons is None:
        return unchanged
    recent = lessons.stamps >= np.quantile(lessons.stamps, 1 - _HELD_OUT)
    if recent.all():
        return unchanged
    past, test = lessons.where(~recent), lessons.where(recent)
    same_method = old and str(current[model_name(quantity)].get("method")) == method
    network = methods.train(
        past.inputs,
        past.targets,
        method,
        hidden=_HIDDEN,
        bypass=True,
        weights=past.weights,
        loss=Huber(0.2),
        trainer=Adam(steps=min(len(past.targets) // 8, 1000) + 100, rate=0.004, decay=0.5),
        start=old if same_method else None,
        effort=_SEARCH_EFFORT,
        seed=int(rng.integers(2**31)),
    )
    to_beat = min(test.error(old), test.error(None))
    return network.to_arrays() | label if test.error(network) <= to_beat else unchanged


def _cut_gaps(
    quantity: str, sources: list[_Source], known: list[Array], rng: np.random.Generator
) -> _Lessons | None:
    edges = np.array(
        [
            (index, step)
            for index, steps in enumerate(known)
            if len(steps)
            for step in steps[steps > steps[0] + STEPS_A_DAY].tolist()
        ]
    )
    most = _MOST_OXYGEN_GAPS if quantity == "do" else _MOST_GAPS
    count = min(max(len(edges) // _STEPS_FOR_A_GAP, _FEWEST_GAPS), most, len(edges))
    chosen = rng.choice(edges, count, replace=False)
    gaps = (_cut_gap(quantity, sources[index], left, rng) for index, left in chosen)
    columns = list(zip(*filter(None, gaps), strict=True))
    return _Lessons(*map(np.concatenate, columns)) if columns else None


def _cut_gap(
    quantity: str, source: _Source, left: int, rng: np.random.Generator
) -> _Lessons | None:
    """Hide what follows `left`: of this sensor or of all, with or without a far edge."""
    length = min(int(rng.integers(SHORT_GAP + 1, 3 * FILLED_STEPS // 2)), FILLED_STEPS)
    closed, alone = rng.random() < 0.8, rng.random() < 0.25
    start = max(left + 1 - CONTEXT_STEPS, 0)
    later = np.flatnonzero(~np.isnan(source.rows[0, left + length + 1 :][:FILLED_STEPS]))
    if not len(later):
        return None
    stop = left + length + 1 + (later[0] + 1 if closed else 0)
    rows = source.rows[:, start:stop].copy()
    hidden = slice(left + 1 - start, -1 if closed else None)
    truth = compress(quantity, rows[0, hidden][:FILLED_STEPS].copy())
    rows[slice(None) if alone else 0, hidden] = np.nan
    gap = describe(quantity, rows, left - start, source.first_stamp + start * STEP)
    if not gap.scale or np.isnan(truth).all():
        return None
    weights = np.full(len(truth), gap.scale)
    if quantity in OXYGEN_UNITS:
        weights *= np.maximum(gap.estimate, 1)
    stamps = np.full(len(truth), source.first_stamp + left * STEP)
    lessons = _Lessons(gap.inputs, (truth - gap.estimate) / gap.scale, weights, stamps)
    return lessons.where(~np.isnan(truth))
