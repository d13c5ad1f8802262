"""A user's table as a decision table: each column as levels that have names."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from forecaster import discretise
from forecaster.discretise import UNKNOWN
from forecaster.network import Array
from gateway.studies.columns import Cell, Columns

MAX_PLAIN_INTEGERS = 10  # a column with no more whole numbers than this is not cut into levels
_LABEL = re.compile(
    r"id|no\.?|#|row|index|name|case|object|column 1|year|date|time|年份?|序号|编号"
)


class Levelled(NamedTuple):
    levels: Array
    #: How each level reads after the column's name, such as "is above 7".
    phrases: list[str]


def names_the_rows(columns: Columns, name: str) -> bool:
    """Whether a column is a label or a counter. That would explain everything, and say nothing."""
    cells = columns[name]
    if len(set(cells)) < len(cells) or None in cells:
        return False
    if _LABEL.fullmatch(name.casefold()):
        return True
    first = name == next(iter(columns))
    if not columns.holds_numbers(name):
        return len(cells) > (4 if first else MAX_PLAIN_INTEGERS)
    ordered = sorted(cell for cell in cells if isinstance(cell, float))
    counts = all(after - before == 1 for before, after in pairwise(ordered))
    return first and counts and len(cells) > MAX_PLAIN_INTEGERS


def levelled(
    columns: Columns, name: str, way: str, bins: int, decisions: Array | None = None
) -> Levelled:
    """Text and small integers as they are; other numbers cut into `bins` levels by `way`."""
    cells = columns[name]
    numbers = {cell for cell in cells if isinstance(cell, float)}
    few = len(numbers) <= MAX_PLAIN_INTEGERS and all(number.is_integer() for number in numbers)
    if few or not columns.holds_numbers(name):
        return _as_it_is(cells)
    values = columns.numbers(name)
    if way == "change":
        changes = 100 * discretise.yearly_change(values)
        return _cut(changes, discretise.equal_frequency(changes, 2), "changed by", " %")
    if way == "width":
        cuts = discretise.equal_width(values, bins)
    elif way == "entropy" and decisions is not None:
        decided = decisions != UNKNOWN
        cuts = discretise.least_entropy(values[decided], bins, decisions[decided])
    else:
        cuts = discretise.equal_frequency(values, bins)
    return _cut(values, cuts, "is", "")


def _as_it_is(cells: Sequence[Cell]) -> Levelled:
    kinds = sorted(set(cells) - {None}, key=lambda cell: (isinstance(cell, str), cell))
    level_of = {cell: level for level, cell in enumerate(kinds)}
    return Levelled(
        np.array([level_of.get(cell, UNKNOWN) for cell in cells]),
        [f"is {cell:.15g}" if isinstance(cell, float) else f"is {cell}" for cell in kinds],
    )


def _cut(values: Array, cuts: Array, verb: str, unit: str) -> Levelled:
    marks = [_mark(cut, values) + unit for cut in cuts]
    spans = ["any amount"]
    if marks:
        middle = [f"over {low} up to {high}" for low, high in pairwise(marks)]
        spans = [f"at most {marks[0]}", *middle, f"over {marks[-1]}"]
    return Levelled(discretise.levels(values, cuts), [f"{verb} {span}" for span in spans])


def _mark(cut: float, values: Array) -> str:
    """The cut in the fewest digits that still part the values as it does."""
    below = np.count_nonzero(values <= cut)
    for digits in range(3, 17):
        if np.count_nonzero(values <= (rounded := float(f"{cut:.{digits}g}"))) == below:
            return f"{rounded:.16g}"
    return str(cut)
