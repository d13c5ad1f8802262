from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecaster import discretise, rough
from forecaster.discretise import UNKNOWN, levels


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    rows, attributes = draw(st.integers(1, 20)), draw(st.sampled_from([1, 3, 5, 9, 32, 33, 70]))
    table = rng.integers(draw(st.sampled_from([UNKNOWN, 0])), 3, (rows, attributes))
    table[rng.random(table.shape) < draw(st.sampled_from([0, 0.9]))] = 0
    return table, rng.integers(3, size=rows)


def plain_matrix(table, decisions):
    return {
        frozenset(
            at for at, pair in enumerate(zip(a, b, strict=True)) if len({*pair} - {UNKNOWN}) == 2
        )
        for (a, first), (b, second) in combinations(zip(table, decisions, strict=True), 2)
        if first != second
    }


def plain_johnson(sets):
    if not sets:
        return []
    counts = Counter(at for entry in sets for at in entry)
    best = min(counts, key=lambda at: (-counts[at], at))
    return sorted([best, *plain_johnson([entry for entry in sets if best not in entry])])


@given(tables())
def test_matrix_core_and_reduct_follow_their_definitions(case):
    matrix, expected = rough.Discernibility(*case), plain_matrix(*case)
    assert matrix.consistent == (frozenset() not in expected)
    expected.discard(frozenset())
    assert sorted(matrix.sets()) == sorted(map(sorted, expected))
    assert matrix.core() == sorted(min(entry) for entry in expected if len(entry) == 1)
    assert matrix.johnson() == plain_johnson(expected)


@given(tables())
def test_rules_count_true_and_cover_every_row(case):
    table, decisions = case
    reduct = rough.Discernibility(*case).johnson()
    covered = (table[:, reduct] == UNKNOWN).all(axis=1)
    for rule in rough.rules(table, decisions, reduct):
        meets = np.all([table[:, at] == level for at, level in rule.conditions], axis=0)
        decided = decisions == rule.decision
        assert rule.support == (meets & decided).sum()
        assert rule.confidence == pytest.approx(decided[meets].mean())
        assert rule.coverage == pytest.approx(meets[decided].mean())
        covered |= meets & decided
    assert covered.all()


def test_a_rule_drops_the_conditions_it_does_not_need():
    table = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    found = rough.rules(table, table.max(axis=1), [0, 1])
    assert {rule.conditions for rule in found} == {((0, 1),), ((1, 1),), ((0, 0), (1, 0))}


@pytest.mark.parametrize(
    ("rows", "message"), [(20_000, "pairs of rows"), (31_000, "distinct rows")]
)
def test_too_large_a_table_is_refused(rows, message):
    table = np.random.default_rng(0).integers(9, size=(rows, 8))
    with pytest.raises(ValueError, match=message):
        rough.Discernibility(table, table[:, 0])


@pytest.mark.parametrize(
    ("name", "johnson", "reducts", "core"),
    [
        ("hiring", [0, 1], 2, [1]),
        ("flu_consistent", [0, 2], 2, [2]),
        ("china_grain_4bins", [2, 7, 9, 10], 20, [10]),
        ("iowa_corn_4bins", [0, 1, 5, 6], 10, [1]),
        ("jilin_maize_4bins", [1, 2, 4, 5, 6], 161, []),
    ],
)
def test_the_answers_of_rseslib(shared, name, johnson, reducts, core):
    cells = np.loadtxt(shared / "data/oracles" / f"{name}.csv", str, delimiter=",", skiprows=1)
    coded = np.column_stack([np.unique(column, return_inverse=True)[1] for column in cells.T])
    matrix = rough.Discernibility(coded[:, :-1], coded[:, -1])
    sets, attributes = list(map(set, matrix.sets())), range(coded.shape[1] - 1)
    subsets = (frozenset(s) for size in attributes for s in combinations(attributes, size + 1))
    enough = {subset for subset in subsets if all(subset & entry for entry in sets)}
    minimal = [subset for subset in enough if not any(subset - {at} in enough for at in subset)]
    assert (matrix.johnson(), len(minimal), matrix.core()) == (johnson, reducts, core)


def test_each_way_of_cutting():
    values = np.array([1, 2, 3, 4, 5, 10, np.nan])
    by_entropy = discretise.least_entropy(values, 5, np.array([0, 1, 1, 1, 0, 0, 1]))
    assert levels(values, discretise.equal_width(values, 3)).tolist() == [0, 0, 0, 0, 1, 2, -1]
    assert levels(values, discretise.equal_frequency(values, 3)).tolist() == [0, 0, 1, 1, 2, 2, -1]
    assert by_entropy.tolist() == [1.5, 4.5]
    changes = discretise.yearly_change(np.array([10, 15, 0, 0, 2.0]))
    assert changes == pytest.approx([np.nan, 0.5, -1, 0, 1], nan_ok=True)


@given(st.lists(st.sampled_from([0, 0.5, 7, np.nan]), min_size=1), st.integers(2, 5))
def test_a_column_is_cut_exactly_when_it_varies(cells, bins):
    values = np.array(cells, float)
    varies = len(set(values[~np.isnan(values)])) > 1
    for way in (discretise.equal_width, discretise.equal_frequency):
        assert (len(set(levels(values, way(values, bins))) - {UNKNOWN}) > 1) == varies
