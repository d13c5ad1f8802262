"""Rough sets: which attributes of a decision table are needed, and the rules they give.

A table is an integer array of rows by attributes, with a decision for each row. An UNKNOWN cell
tells no rows apart.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from forecaster.discretise import UNKNOWN
from forecaster.network import Array

MAX_DISTINCT_ROWS = 30_000
MAX_MATRIX_BYTES = 320_000_000
_BLOCK = 1 << 18
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")


def differences(rows: Array, others: Array) -> Array:
    """Whether each attribute tells `rows` from `others`. The arrays broadcast."""
    return np.asarray((rows != others) & (rows != UNKNOWN) & (others != UNKNOWN))


class Discernibility:
    """The discernibility matrix: for each two rows whose decisions differ, what tells them apart.

    Each distinct set of attributes is held once, as a row of bits. Empty sets are left out.
    """

    def __init__(self, table: Array, decisions: Array) -> None:
        self.attributes = table.shape[1]
        rows = np.unique(np.column_stack([decisions, table]), axis=0)  # sorted by decision
        if len(rows) > MAX_DISTINCT_ROWS:
            raise ValueError(
                f"{len(rows):,} distinct rows are over the limit of {MAX_DISTINCT_ROWS:,}: "
                "use fewer rows, columns or levels"
            )
        width = 4 if self.attributes <= 32 else 8 * -(-self.attributes // 64)
        later = rows[:, 0].searchsorted(rows[:, 0], side="right")
        pairs = int((len(rows) - later).sum())
        if pairs * width > MAX_MATRIX_BYTES:
            raise ValueError(
                f"{pairs:,} pairs of rows differ in their decision, and the limit for "
                f"{self.attributes} columns is {MAX_MATRIX_BYTES // width:,}: "
                "use fewer rows, columns or levels"
            )
        entries = np.empty(pairs, f"u{width}" if width <= 8 else f"V{width}")
        cells = np.zeros((len(rows), 8 * width), np.min_scalar_type(-rows.max() - 2))
        cells[:, : self.attributes] = rows[:, 1:]
        known = np.packbits(cells != UNKNOWN, axis=1, bitorder="little").ravel()
        done = 0
        for row, first in enumerate(later):
            bits = np.packbits(cells[first:] != cells[row], bitorder="little")
            bits &= known[first * width :]
            if UNKNOWN in cells[row]:
                bits &= np.tile(known[row * width : (row + 1) * width], len(rows) - first)
            entries[done : done + len(rows) - first] = bits.view(entries.dtype)
            done += len(rows) - first
        entries.sort()
        fresh = np.ones(pairs, bool)
        fresh[1:] = entries[1:] != entries[:-1]
        sets = entries[fresh].view(np.uint8).reshape(-1, width)
        #: False if some rows differ in their decision and in nothing else.
        self.consistent = not len(sets) or bool(sets[0].any())
        self._sets = sets if self.consistent else sets[1:]

    def __len__(self) -> int:
        return len(self._sets)

    def sets(self) -> Iterator[list[int]]:
        for entry in self._sets:
            yield np.flatnonzero(_BITS[entry]).tolist()

    def core(self) -> list[int]:
        """The attributes that alone tell some two rows apart, and so are in every reduct."""
        core = np.zeros(self._sets.shape[1], np.uint8)
        for block in _blocks(self._sets):
            filled = block != 0
            one_byte = block[filled @ np.ones(block.shape[1], np.float32) == 1]
            one_bit = one_byte[~(one_byte & (one_byte - 1)).any(axis=1)]
            core |= np.bitwise_or.reduce(one_bit, axis=0)
        return list(np.flatnonzero(_BITS[core]).tolist())

    def johnson(self) -> list[int]:
        """Take the attribute in most sets, drop those sets, and repeat. Ties go to the first."""
        reduct, sets = [], self._sets
        while len(sets):
            counts = sum(
                np.array([np.bincount(column, minlength=256) for column in block.T]) @ _BITS
                for block in _blocks(sets)
            )
            best = int(np.argmax(counts))
            reduct.append(best)
            sets = sets[sets[:, best // 8] & (1 << best % 8) == 0]
        return sorted(reduct)


def _blocks(sets: Array) -> Iterator[Array]:
    return (sets[first : first + _BLOCK] for first in range(0, len(sets), _BLOCK))


class Rule(NamedTuple):
    conditions: tuple[tuple[int, int], ...]  # attribute and level
    decision: int
    support: int  # the rows that meet the conditions and have the decision
    confidence: float  # their share of the rows that meet the conditions
    coverage: float  # their share of the rows that have the decision


def rules(table: Array, decisions: Array, attributes: Sequence[int]) -> list[Rule]:
    """Each row's rule over `attributes`, less the conditions that rule out no counter-example.

    The most certain come first, and among those the widest.
    """
    cells = table[:, list(attributes)]
    meeting = {
        (attribute, int(level)): _row_set(column == level)
        for attribute, column in zip(attributes, cells.T, strict=True)
        for level in np.unique(column[column != UNKNOWN])
    }
    deciding = {int(level): _row_set(decisions == level) for level in np.unique(decisions)}
    everything = (1 << len(table)) - 1

    def matches(conditions: Sequence[tuple[int, int]], rows: int) -> int:
        for condition in conditions:
            rows &= meeting[condition]
        return rows

    found = set()
    for decision, *row in np.unique(np.column_stack([decisions, cells]), axis=0).tolist():
        conditions = [pair for pair in zip(attributes, row, strict=True) if pair in meeting]
        others = everything ^ deciding[decision]
        against = matches(conditions, others)
        for condition in conditions[::-1]:
            rest = [other for other in conditions if other != condition]
            if rest and matches(rest, others) == against:
                conditions = rest
        if conditions:
            support = matches(conditions, deciding[decision]).bit_count()
            confidence = support / (support + against.bit_count())
            coverage = support / deciding[decision].bit_count()
            found.add(Rule(tuple(conditions), decision, support, confidence, coverage))
    return sorted(found, key=lambda rule: (-rule.confidence, -rule.coverage, rule))


def _row_set(chosen: Array) -> int:
    """A set of rows as the bits of an integer, which Python intersects very quickly."""
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")
