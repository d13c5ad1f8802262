"""One suite for every search, trainer, named method and preset, without exemptions."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import least_squares

from forecaster import PRESETS, Model, fit, score
from forecaster.losses import ABSOLUTE, Examples, Huber
from forecaster.methods import SEARCHES, train
from forecaster.names import METHOD_NAMES, method_name
from forecaster.network import Network, Shape
from forecaster.trainers import Adam, DecayByTrial, LevenbergMarquardt, Momentum

SHAPE = Shape(2, 6)
X = np.random.default_rng(0).uniform(-1, 1, (160, 2))
Y = np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] ** 2
EXAMPLES = Examples.of(X, Y)

every_search = pytest.mark.parametrize("name", [name for name in SEARCHES if SEARCHES[name]])
every_trainer = pytest.mark.parametrize(
    "trainer",
    [
        Momentum(),
        Momentum(rate=50),
        LevenbergMarquardt(decay=1e-3),
        DecayByTrial(),
        Adam(rate=0.02),
    ],
    ids=repr,
)
every_method = pytest.mark.parametrize(
    "method", [*METHOD_NAMES, *(pytest.param(p, id=f"paper-{n}") for n, p in PRESETS.items())]
)


def rng(seed=0):
    return np.random.default_rng(seed)


def loss_of(network, examples=EXAMPLES):
    return examples.cost(network.predict(examples.x))


@every_search
def test_a_search_never_loses_its_best_and_reports_its_true_loss(name):
    network, curve = SEARCHES[name](SHAPE, EXAMPLES, rng())
    assert len(curve) == SEARCHES[name].iterations
    assert curve == sorted(curve, reverse=True)
    assert curve[-1] == pytest.approx(loss_of(network), rel=0.01)


@every_search
def test_a_search_beats_as_many_random_guesses(name):
    search = replace(SEARCHES[name], reach=1)
    guesses = replace(search, members=search.members * search.iterations, iterations=1)
    guesses = replace(guesses, strategy=lambda population, schedule, _: schedule)
    network, _ = search(SHAPE, EXAMPLES, rng())
    assert loss_of(network) < 0.8 * loss_of(guesses(SHAPE, EXAMPLES, rng()).network)
    assert np.abs(network.weights).max() <= 1


@every_search
def test_a_search_stops_at_its_goal(name):
    _, curve = replace(SEARCHES[name], goal=0.12)(SHAPE, EXAMPLES, rng())
    assert curve[-1] <= 0.12
    assert all(loss > 0.12 for loss in curve[:-1])


@every_search
def test_a_search_starts_a_large_network_within_its_effort(name):
    x = rng().normal(size=(3000, 60)).astype(np.float32)
    examples = Examples.of(x, x[:, :48], loss=ABSOLUTE)
    network, curve = replace(SEARCHES[name], effort=1e8)(Shape(60, 16, 48, True), examples, rng())
    assert len(curve) < 10
    assert loss_of(network, examples) < 1.05 * np.abs(examples.y).mean()


def test_structure_genes_pick_the_hidden_size():
    sizes = {fit(X, Y, PRESETS["ga-lm"], seed=seed).network.shape.hidden for seed in range(3)}
    assert len(sizes) > 1
    assert max(sizes) < 22


@every_trainer
def test_a_trainer_fits_a_curve_and_leaves_its_start_alone(trainer):
    start = Network.random(SHAPE, rng())
    before = start.weights.copy()
    assert loss_of(trainer(start, EXAMPLES, rng()).network) < 0.05 * Y.var()
    assert np.array_equal(start.weights, before)


@every_trainer
def test_a_trainer_ignores_masked_targets_and_resists_outliers(trainer):
    spoilt, weights = Y.copy(), np.ones(len(Y))
    spoilt[::5], spoilt[1::20] = np.nan, 30
    spoilt[2::3], weights[2::3] = -9, 0
    examples = Examples.of(X.astype(np.float32), spoilt, weights, Huber(0.2))
    network, _ = trainer(Network.random(SHAPE, rng()), examples, rng())
    assert loss_of(network) < 0.1 * Y.var()
    assert network.weights.dtype == np.float32


def test_levenberg_marquardt_reaches_scipys_minimum():
    shape = Shape(2, 2, outputs=2)
    truth = Network(shape, rng(1).normal(size=shape.size))
    y = truth.predict(2 * X) + rng(2).normal(0, 0.02, (len(X), 2))
    start = truth.weights + rng(3).normal(0, 0.1, shape.size)
    theirs = least_squares(
        lambda weights: (Network(shape, weights).predict(2 * X) - y).ravel(), start, method="lm"
    )
    trainer = LevenbergMarquardt(steps=200, tolerance=1e-13)
    network, curve = trainer(Network(shape, start), Examples.of(2 * X, y), rng())
    assert curve[-1] == pytest.approx(np.mean(theirs.fun**2), rel=1e-6)
    assert network.weights == pytest.approx(theirs.x, abs=1e-3)


@every_method
def test_a_method_predicts_unseen_rows_in_their_own_units_and_can_be_saved(method, tmp_path):
    x, y = np.column_stack([X * [1000, 0.01] + 5, np.full(len(X), 0.1)]), 400 + 50 * Y
    model = fit(x[:120], y[:120], method)
    assert score(y[120:], model.predict(x[120:])).r2 > 0.75
    np.savez(tmp_path / "model.npz", **model.to_arrays())
    with np.load(tmp_path / "model.npz") as arrays:
        assert np.array_equal(Model.from_arrays(arrays).predict(x), model.predict(x))


@every_method
def test_a_method_follows_its_seed(method):
    y = np.column_stack([Y, X[:, 0]])[:20]
    first, again, other = (fit(X[:20], y, method, hidden=3, seed=s).predict(X) for s in (1, 1, 2))
    assert first.shape == (len(X), 2)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@every_method
def test_a_method_copes_with_a_constant_target(method):
    model = fit(X[:10], np.full(10, 7.3), method, hidden=2)
    assert model.predict(X[:10]) == pytest.approx(7.3, abs=0.3)


def test_a_trial_finds_that_one_hidden_unit_is_too_few():
    model = fit(X, np.cos(4 * X[:, 0]), PRESETS["rsbp"], hidden=range(1, 6))
    assert model.network.shape.hidden > 1


def test_the_default_does_not_learn_noise():
    model = fit(X[:60], X[:60, 0] + rng().normal(0, 0.5, 60))
    assert score(X[60:, 0], model.predict(X[60:])).rmse < 0.25


def test_a_warm_start_is_used_only_if_it_fits():
    trained, idle = train(X, Y, hidden=4), LevenbergMarquardt(steps=0)
    assert np.array_equal(train(X, Y, start=trained, trainer=idle).weights, trained.weights)
    assert train(X[:, :1], Y, "bp", start=trained, trainer=idle).shape.inputs == 1


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, Y[1:], "one row for each target"),
        (X[:0], Y[:0], "one row for each target"),
        (X * np.nan, Y, "x holds NaN"),
        (X, Y * np.nan, "known target"),
        (X, np.column_stack([Y, Y * np.nan]), "no known value"),
    ],
)
def test_bad_arrays_are_named(x, y, message):
    with pytest.raises(ValueError, match=message):
        fit(x, y)


def test_every_name_has_a_search_and_a_preset():
    assert set(SEARCHES) == set(METHOD_NAMES) <= set(PRESETS)
    assert method_name(" GA_LM") == "ga-lm"
    with pytest.raises(ValueError, match="choose from bp, pso-bp"):
        method_name("pso")


def test_names_load_without_numpy():
    check = "import sys, forecaster.names; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_scores_by_hand():
    scores = score([0, 2, 4, np.nan], [1, 1, 6, 9])
    assert scores == pytest.approx((1 - 6 / 8, 2, 2**0.5, 50, 4 / 3))
    assert np.isnan(score([0.1] * 3, [1, 2, 3]).r2)


def test_the_examples_in_the_docs_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["scores"].r2 > 0.95
    assert names["reduct"] == [0, 1]
