"""Searches and Levenberg-Marquardt beside mealpy, pyswarms and pyrenn, on one core.

Run it in a venv that holds training-peers.txt: python -m tests.benchmarks.training [FILE].
Everyone trains a 6-12-1 network with weights in [-1, 1] on the same rows and budget. The peers get
the usual objective, a vectorised numpy forward pass, and every result is scored by that objective.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import contextlib
import io
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from forecaster.losses import Examples
from forecaster.methods import SEARCHES
from forecaster.network import Network, Shape
from forecaster.trainers import LevenbergMarquardt

SHAPE = Shape(6, 12)
LM_STEPS = 20
TARGETS = {"mealpy": 5, "pyswarms": 3, "pyrenn": 20}


def made_up_series(rows):
    rng = np.random.default_rng(0)
    day = 2 * np.pi * np.arange(rows) / 96
    weather = np.convolve(rng.normal(size=rows + 199), np.hanning(200), "valid") / 9
    sun = np.sin(day) * (1 + 0.3 * np.tanh(weather))
    series = np.column_stack([np.sin(day - 1) + weather, np.tanh(sun), np.exp(sun)])
    return series + rng.normal(0, 0.04, series.shape)


def examples_from(path, rows):
    """Three quantities now and a step ago, to predict the last one's next value."""
    if path is None:
        series = made_up_series(rows + 2)
    else:
        series = np.genfromtxt(path, delimiter=",", skip_header=1, usecols=(1, 2, 3))
        series = np.resize(series[(series > 0).all(axis=1)], (rows + 2, 3))
    series = 0.02 + 0.96 * (series - series.min(axis=0)) / np.ptp(series, axis=0)
    return Examples.of(np.hstack([series[1:-1], series[:-2]]), series[2:, 2])


def objective(examples):
    x, y = examples.x, examples.y[:, 0]

    def rmse(w):
        outputs = np.tanh(x @ w[:72].reshape(12, 6).T + w[72:84]) @ w[84:96] + w[96]
        return float(np.sqrt(np.mean((outputs - y) ** 2)))

    return rmse


def our_search(name, examples, seed):
    search = replace(SEARCHES[name], reach=1.0)
    network = search(SHAPE, examples, np.random.default_rng(seed)).network
    return examples.cost(network.predict(examples.x)) ** 0.5


def mealpy_search(name, examples, seed):
    from mealpy import GA, PSO, WOA, FloatVar

    optimiser = {
        "pso-bp": PSO.OriginalPSO,
        "apso-bp": PSO.AIW_PSO,
        "ga-bp": GA.BaseGA,
        "woa-bp": WOA.OriginalWOA,
    }[name](epoch=SEARCHES[name].iterations, pop_size=SEARCHES[name].members)
    bounds = FloatVar(lb=[-1.0] * SHAPE.size, ub=[1.0] * SHAPE.size)
    problem = {"obj_func": objective(examples), "bounds": bounds, "minmax": "min", "log_to": None}
    return optimiser.solve(problem, seed=seed).target.fitness


def pyswarms_search(name, examples, seed):
    from pyswarms.single import GlobalBestPSO

    np.random.seed(seed)
    rmse, box = objective(examples), np.ones(SHAPE.size)
    options = {"c1": 1.49445, "c2": 1.49445, "w": 0.729}
    swarm = GlobalBestPSO(
        SEARCHES[name].members, SHAPE.size, options, bounds=(-box, box), bh_strategy="nearest"
    )
    return swarm.optimize(
        lambda members: np.array([rmse(w) for w in members]),
        SEARCHES[name].iterations,
        verbose=False,
    )[0]


def our_lm(_, examples, seed):
    rng = np.random.default_rng(seed)
    trainer = LevenbergMarquardt(steps=LM_STEPS, tolerance=0)
    return trainer(Network.random(SHAPE, rng), examples, rng).curve[-1] ** 0.5


def pyrenn_lm(_, examples, seed):
    import pyrenn

    np.random.seed(seed)
    x, y = examples.x.T, examples.y[:, 0]
    with contextlib.redirect_stdout(io.StringIO()):
        net = pyrenn.train_LM(x, y, pyrenn.CreateNN([6, 12, 1]), k_max=LM_STEPS, E_stop=0)
    return float(np.sqrt(np.mean((pyrenn.NNOut(x, net) - y) ** 2)))


# Ours, the peer, and the peer's method. mealpy has no GA-WOA or structure GA, so the nearest
# stands in. pyswarms has only PSO, which it runs on the budget of the method named.
NEAREST = {"ga-lm": "ga-bp", "ga-woa-bp": "woa-bp"}
SAME_BUDGET = NEAREST | {"apso-bp": "pso-bp"}
MATCHES = [
    (name, peer, stand_ins.get(name, name))
    for name, search in SEARCHES.items()
    if search
    for peer, stand_ins in (("mealpy", NEAREST), ("pyswarms", SAME_BUDGET))
]
PEERS = {"mealpy": mealpy_search, "pyswarms": pyswarms_search, "pyrenn": pyrenn_lm}


def medians(run, name, examples, seeds):
    """Median CPU seconds and training RMSE."""
    results = []
    for seed in range(seeds):
        began = time.process_time()
        rmse = run(name, examples, seed)
        results.append((time.process_time() - began, rmse))
    return np.median(results, axis=0)


def race(examples, seeds):
    """Prints a line for each match, and says whether all met their targets."""
    measured = {}
    met = True
    matches = MATCHES + [("lm", "pyrenn", "lm")] * (len(examples) < 1000)
    for ours, peer, theirs in matches:
        sides = ((our_lm if ours == "lm" else our_search, ours), (PEERS[peer], theirs))
        for side in sides:
            if side not in measured:
                measured[side] = medians(*side, examples, seeds)
        (our_s, our_rmse), (peer_s, peer_rmse) = (measured[side] for side in sides)
        good = peer_s / our_s >= TARGETS[peer] and (ours == "lm" or our_rmse <= peer_rmse)
        met &= good
        print(
            f"{len(examples):6} {ours:10} {our_s:7.3f} {our_rmse:7.4f}  {peer:9} {peer_s:7.3f} "
            f"{peer_rmse:7.4f} {peer_s / our_s:6.1f}x {'' if good else 'MISSED'}",
            flush=True,
        )
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a tidy CSV; made-up data without it")
    parser.add_argument("--rows", type=int, nargs="+", default=[572, 20_000])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budget", type=float, default=1, help="the share of iterations to run")
    args = parser.parse_args()
    for name, search in SEARCHES.items():
        if search:
            SEARCHES[name] = replace(search, iterations=round(args.budget * search.iterations))
    sets = [examples_from(args.file, rows) for rows in args.rows]
    print("  rows method       CPU s    RMSE  peer        CPU s    RMSE  faster")
    # pyswarms writes a log into the working directory.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        met = [race(examples, args.seeds) for examples in sets]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
