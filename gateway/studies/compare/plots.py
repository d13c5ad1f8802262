"""Plots of a comparison: how each method converged, and what it predicted."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from gateway.studies.compare.contest import Standings


def write_plots(standings: Standings, target: str, folder: Path) -> list[Path]:
    """Each method is drawn from its run with the median error."""
    paths = [folder / "convergence.png", folder / "predicted.png"]
    with rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        _convergence(standings, target).savefig(paths[0])
        _predictions(standings, target).savefig(paths[1])
    return paths


def _convergence(standings: Standings, target: str) -> Figure:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    search, training = figure.subplots(1, 2)
    learners = [r for r in standings.results if r.typical.search_curve or r.typical.training_curve]
    for at, result in enumerate(learners):
        for axes, curve in zip((search, training), result.typical[1:], strict=True):
            axes.plot(range(1, len(curve) + 1), curve, color=f"C{at}", label=result.method)
    search.set(title="Search", xlabel="Iteration", ylabel=f"Training RMSE of {target}")
    training.set(title="Training", xlabel="Step", xscale="log")
    for axes in (search, training):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:.3g}")
        axes.yaxis.set_minor_formatter("{x:.3g}")
        axes.tick_params(axis="y", which="minor", labelsize=7)
    training.xaxis.set_major_formatter("{x:.0f}")
    training.legend()
    return figure


def _predictions(standings: Standings, target: str) -> Figure:
    count, actual = len(standings.results), standings.actual
    figure = Figure(figsize=(11, 1.7 * count + 0.6))
    grid = figure.subplots(count, 2, sharex="col", width_ratios=(5, 1), squeeze=False)
    figure.subplots_adjust(0.07, 0.04, 0.98, 0.95, wspace=0.03, hspace=0.3)
    figure.suptitle(f"{standings.title}: actual in black, predicted in blue", y=0.985)
    for (along, against), result in zip(grid, standings.results, strict=True):
        along.plot(actual, color="black", linewidth=1)
        along.plot(result.typical.predicted, linewidth=1)
        along.set_title(f"{result.method}, mean RMSE {result.mean.rmse:.3g}", loc="left", size=10)
        along.set_ylabel(target)
        against.sharey(along)
        against.tick_params(labelleft=False)
        against.plot(*[[actual.min(), actual.max()]] * 2, color="black", linewidth=1)
        against.scatter(actual, result.typical.predicted, s=4)
    grid[-1, 0].set_xlabel("Test row")
    grid[-1, 1].set_xlabel("Actual")
    return figure
