import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecaster.fitness import Fitness
from forecaster.losses import ABSOLUTE, SQUARED, Examples, Huber
from forecaster.network import Network, Shape

shapes = st.builds(
    Shape,
    inputs=st.integers(1, 4),
    hidden=st.integers(1, 5),
    outputs=st.integers(1, 3),
    bypass=st.booleans(),
    activation=st.sampled_from(["tanh", "sigmoid"]),
)
losses = st.sampled_from([SQUARED, ABSOLUTE, Huber(0.5)])


def drawn(shape, loss=SQUARED, rows=9):
    rng = np.random.default_rng(shape.size)
    x, y = rng.normal(size=(rows, shape.inputs)), rng.normal(size=(rows, shape.outputs))
    y[0, 0] = np.nan
    return Network(shape, rng.normal(size=shape.size)), Examples.of(x, y, rng.random(rows), loss)


def finite_differences(measure, network):
    def at(step):
        return measure(Network(network.shape, network.weights + step))

    return np.array([(at(step) - at(-step)) / 2e-6 for step in 1e-6 * np.eye(network.shape.size)]).T


@given(shapes, losses)
def test_gradient_matches_finite_differences(shape, loss):
    network, examples = drawn(shape, loss)
    units, outputs = network.forward(examples.x)
    expected = finite_differences(lambda near: examples.cost(near.predict(examples.x)), network)
    gradient = network.gradient(examples.x, units, examples.pull(outputs))
    assert gradient == pytest.approx(expected, abs=1e-6)


@given(shapes)
def test_jacobian_matches_finite_differences(shape):
    network, examples = drawn(shape)
    last = shape.outputs - 1
    expected = finite_differences(lambda near: near.predict(examples.x)[:, last], network)
    units, _ = network.forward(examples.x)
    assert network.jacobian(examples.x, units, last) == pytest.approx(expected, abs=1e-6)


@given(shapes, losses)
def test_fitness_of_a_population_is_each_networks_own_loss(shape, loss):
    _, examples = drawn(shape, loss, rows=2500)
    positions = np.random.default_rng(1).uniform(-1, 1, (30, shape.size))
    expected = [examples.cost(Network(shape, 3 * w).predict(examples.x)) for w in positions]
    assert Fitness(shape, examples, reach=3)(positions) == pytest.approx(expected, rel=5e-4)


def test_fitness_gives_up_only_on_members_that_would_not_win():
    shape = Shape(3, 8)
    fitness = Fitness(shape, drawn(shape, rows=5000)[1])
    positions = np.random.default_rng(1).uniform(-1, 1, (40, shape.size))
    full = fitness(positions)
    bar = np.median(full)
    scores = fitness(positions, to_beat=np.full(40, bar))
    assert scores == pytest.approx(np.where(full < bar, full, np.inf), rel=1e-5)


def test_an_outlier_does_not_make_fitness_give_up_on_every_winner():
    shape, rows = Shape(3, 8), 20_000
    _, examples = drawn(shape, rows=rows)
    examples.y[np.random.default_rng(0).permutation(rows)[:3]] = 300  # the first that it scores
    fitness = Fitness(shape, examples)
    positions = np.random.default_rng(1).uniform(-1, 1, (20, shape.size))
    bars = 1.01 * fitness(positions)
    assert any(np.isfinite(fitness(positions, to_beat=bars)).all() for _ in range(3))


def test_pruning_drops_silent_units_and_keeps_the_function():
    network, examples = drawn(Shape(3, 5, 2, bypass=True))
    network.layers.output[:, [1, 3]] = 0
    pruned = network.pruned()
    assert pruned.shape.hidden == 3
    assert pruned.predict(examples.x) == pytest.approx(network.predict(examples.x))


@given(shapes)
def test_a_network_comes_back_from_its_arrays(shape):
    network, _ = drawn(shape)
    loaded = Network.from_arrays(network.to_arrays("a-"), "a-")
    assert loaded.shape == shape
    assert np.array_equal(loaded.weights, network.weights)


@pytest.mark.parametrize(
    "damage",
    [{"weights": np.zeros(3)}, {"weights": np.full(9, np.nan)}, {"shape": np.array([2, 2])}],
)
def test_a_damaged_network_is_refused(damage):
    with pytest.raises(ValueError):
        Network.from_arrays(drawn(Shape(2, 2))[0].to_arrays() | damage)
