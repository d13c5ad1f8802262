"""Ways to forecast a year's yield from earlier years and from factors such as area and rain.

Every method takes the same arguments and returns a `Guess`, so one back-test serves them all.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecaster.discretise import UNKNOWN, equal_frequency, levels, yearly_change
from forecaster.grey import grey_forecast
from forecaster.model import Method, fit
from forecaster.network import Array
from forecaster.presets import PRESETS
from forecaster.rough import Discernibility
from forecaster.structural import Estimate, structural_forecast


@dataclass(frozen=True)
class Years:
    """Rows in order of year. NaN is a blank cell."""

    years: Array
    factors: Array  # (rows, factors)
    values: Array

    def __getitem__(self, rows: Array | slice) -> "Years":
        return Years(self.years[rows], self.factors[rows], self.values[rows])

    def usable_factors(self) -> Array:
        """Those that vary, and are given for at least half of the years."""
        given = [column[~np.isnan(column)] for column in self.factors.T]
        enough = max(3, len(self.years) / 2)
        return np.flatnonzero([len(column) >= enough and np.ptp(column) > 0 for column in given])


class Guess(NamedTuple):
    predicted: Array
    factors: list[int] | None = None  # those that the method kept, if it uses any


#: From the years with a value, the years wanted (their values unseen), and a seed.
YearlyMethod = Callable[[Years, Years, int], Guess]


def _filled(table: Years, columns: Array) -> Array:
    """The factors, with blanks on a line between their neighbours, or level beyond the ends."""
    filled = table.factors[:, columns]
    for column in filled.T:
        given = ~np.isnan(column)
        column[:] = np.interp(table.years, table.years[given], column[given])
    return filled


def _with_year(past: Years, wanted: Years, row: int) -> tuple[Years, int]:
    """The past and one wanted year with its value blank, and where that year is."""
    place = int(past.years.searchsorted(wanted.years[row]))
    table = Years(
        np.insert(past.years, place, wanted.years[row]),
        np.insert(past.factors, place, wanted.factors[row], axis=0),
        np.insert(past.values, place, np.nan),
    )
    return table, place


def estimates(past: Years, wanted: Years) -> list[Estimate]:
    """The default method in full. A year is forecast from only the factors that it gives."""
    usable = past.usable_factors()
    found = []
    for row, factors in enumerate(wanted.factors):
        columns = usable[~np.isnan(factors[usable])]
        table, _ = _with_year(past, wanted, row)
        estimate = structural_forecast(table.years, _filled(table, columns), table.values)
        importance = np.zeros(len(factors))
        importance[columns] = estimate.importance
        found.append(estimate._replace(importance=importance))
    return found


def structural(past: Years, wanted: Years, seed: int) -> Guess:
    found = estimates(past, wanted)
    importance = np.max([estimate.importance for estimate in found], axis=0)
    predicted = np.array([estimate.predicted for estimate in found])
    return Guess(predicted, np.flatnonzero(importance >= 0.5).tolist())


def last_value(past: Years, wanted: Years, seed: int) -> Guess:
    return Guess(past.values[(past.years.searchsorted(wanted.years) - 1).clip(0)])


def trend(past: Years, wanted: Years, seed: int) -> Guess:
    """A straight line through the last ten years."""
    recent = past[-10:]
    return Guess(np.polynomial.Polynomial.fit(recent.years, recent.values, 1)(wanted.years))


def grey(past: Years, wanted: Years, seed: int) -> Guess:
    """GM(1,1), with missing years on a line between their neighbours."""
    series = np.interp(np.arange(past.years[0], past.years[-1] + 1), past.years, past.values)
    return Guess(grey_forecast(series, wanted.years - past.years[-1]))


def _network(preset: Method, choose: Callable[[Array], list[int]]) -> YearlyMethod:
    """A paper's network on the factors that `choose` picks, or on all if it picks none."""

    def method(past: Years, wanted: Years, seed: int) -> Guess:
        columns = past.usable_factors()
        if not len(columns):
            raise ValueError("it needs a factor that varies and is given for most years")
        if kept := choose(np.column_stack([_filled(past, columns), past.values])):
            columns = columns[kept]
        model = fit(_filled(past, columns), past.values, preset, seed=seed)
        tables = (_with_year(past, wanted, row) for row in range(len(wanted.years)))
        inputs = [_filled(table, columns)[place] for table, place in tables]
        return Guess(model.predict(np.array(inputs)), columns.tolist())

    return method


def _reduct(table: Array, bins: int) -> list[int]:
    coded = np.column_stack([levels(column, equal_frequency(column, bins)) for column in table.T])
    coded = coded[coded[:, -1] != UNKNOWN]
    return Discernibility(coded[:, :-1], coded[:, -1]).johnson()


YEARLY_METHODS: dict[str, YearlyMethod] = {
    "default": structural,
    "hja-bpnn": _network(PRESETS["hja-bpnn"], lambda table: _reduct(table, 3)),
    "rsbp": _network(PRESETS["rsbp"], lambda table: _reduct(yearly_change(table), 2)),
    "bp": _network(replace(PRESETS["hja-bpnn"], hidden=10), lambda table: []),
    "gm11": grey,
    "last-year": last_value,
    "trend": trend,
}


class BackTest(NamedTuple):
    one_ahead: Array  # each year from all the years before it
    at_once: Array  # all from the years before the first, as the papers test
    factors: list[int] | None  # kept when fitting on the years before the first


def back_test(method: YearlyMethod, known: Years, years: int, seed: int = 0) -> BackTest:
    """Forecast the last `years` rows. A method sees only earlier rows, and these rows' factors."""
    hidden = Years(known.years, known.factors, np.full(len(known.years), np.nan))
    first = len(known.years) - years
    at_once = method(known[:first], hidden[first:], seed)
    later = [
        method(known[:row], hidden[row : row + 1], seed).predicted[0]
        for row in range(first + 1, len(known.years))
    ]
    return BackTest(np.array([at_once.predicted[0], *later]), *at_once)
