"""Cutting numbers into levels. Each way returns the cuts; `levels` applies them.

NaN is skipped when choosing cuts, and gets the level UNKNOWN.
"""

import numpy as np

from forecaster.network import Array

UNKNOWN = -1


def levels(values: Array, cuts: Array) -> Array:
    """0 up to and including the first cut, 1 up to the second, and so on."""
    return np.where(np.isnan(values), UNKNOWN, cuts.searchsorted(values))


def equal_width(values: Array, bins: int) -> Array:
    known = values[~np.isnan(values)]
    return (
        _inside(np.linspace(known.min(), known.max(), bins + 1)[1:-1], known)
        if len(known)
        else known
    )


def equal_frequency(values: Array, bins: int) -> Array:
    known = values[~np.isnan(values)]
    if not len(known):
        return known
    cuts = np.quantile(known, np.arange(1, bins) / bins)
    # A cut on a much repeated maximum would part nothing, so it moves to the value below.
    below = known[known < known.max()]
    return _inside(np.where(cuts < known.max(), cuts, below.max(initial=known.min())), known)


def _inside(cuts: Array, known: Array) -> Array:
    return np.unique(cuts[cuts < known.max()])


def least_entropy(values: Array, bins: int, decisions: Array) -> Array:
    """Cuts made one at a time, each where it tells the most about the decisions."""
    known = ~np.isnan(values)
    distinct, places = np.unique(values[known], return_inverse=True)
    counts = np.zeros((len(distinct) + 1, decisions.max() + 1))
    np.add.at(counts, (places + 1, decisions[known]), 1)
    before = counts.cumsum(axis=0)  # of each decision, among the first so many distinct values
    edges = np.array([0, len(distinct)])
    candidates = np.arange(1, len(distinct))
    while len(edges) <= bins and len(candidates):
        above = edges.searchsorted(candidates)
        low, cut, high = before[edges[above - 1]], before[candidates], before[edges[above]]
        gains = _disorder(high - low) - _disorder(cut - low) - _disorder(high - cut)
        if gains.max() < 1e-9:
            break
        edges = np.sort(np.append(edges, candidates[gains.argmax()]))
        candidates = np.delete(candidates, gains.argmax())
    return np.asarray((distinct[edges[1:-1] - 1] + distinct[edges[1:-1]]) / 2)


def _disorder(counts: Array) -> Array:
    """Entropy times the number of rows, for each row of counts."""
    shares = np.maximum(counts, 1) / counts.sum(axis=1, keepdims=True)
    return np.asarray(-(counts * np.log(shares)).sum(axis=1))


def yearly_change(values: Array) -> Array:
    """Each row's change on the row before, as a share of that row. NaN for the first."""
    before, after = values[:-1], values[1:]
    # From zero, the change counts as 100 % either way.
    base = np.where(before != 0, np.abs(before), np.where(after != 0, np.abs(after), 1))
    return np.concatenate([np.full_like(values[:1], np.nan), (after - before) / base])
