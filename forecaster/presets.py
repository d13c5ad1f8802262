"""The papers' own settings, for `fit`. docs/papers.md cites them and lists the gaps we filled."""

from functools import partial

from forecaster.model import Method
from forecaster.searches import Search, genetic, genetic_whale, structure_genetic, swarm, whale
from forecaster.trainers import LevenbergMarquardt, Momentum

_BACK_PROPAGATION = Momentum(steps=1000, rate=0.1, momentum=0.9)


def _then_bp(search: Search | None) -> Method:
    """The network of Xu et al., shared so that these methods differ only in their search."""
    return Method(search, _BACK_PROPAGATION, hidden=12, span=(0.02, 0.98))


PRESETS: dict[str, Method] = {
    "bp": _then_bp(None),
    # Xu, Zhou, Sun and Du
    "pso-bp": _then_bp(Search(partial(swarm, speeds=(-1, 5)), 20, 200, reach=1)),
    "apso-bp": _then_bp(Search(partial(swarm, speeds=(-1, 5), adaptive=True), 20, 200, reach=1)),
    # Chen, who gives every search the same settings
    "ga-bp": _then_bp(Search(partial(genetic, crossover=0.7, mutation=0.7), 50, 100, reach=1)),
    "woa-bp": _then_bp(Search(partial(whale, weight=(0.9, 0.5)), 50, 100, reach=1)),
    "ga-woa-bp": _then_bp(Search(genetic_whale, 50, 100, reach=1)),
    # Miao, Ge, Gao and Wang
    "ga-lm": Method(
        Search(structure_genetic, 100, 100, goal=0.001, reach=1),
        LevenbergMarquardt(steps=100, damping=0.01, factor=5, goal=0.001),
        hidden=22,
        span=(-1, 1),
    ),
    # Li and Mao
    "hja-bpnn": Method(
        trainer=Momentum(steps=500, rate=0.49, momentum=0.83, goal=1e-4),
        hidden=range(3, 11),
        activation="sigmoid",
        span=(0, 1),
    ),
    # Xu and Cao
    "rsbp": Method(trainer=LevenbergMarquardt(steps=1000, goal=0.01), hidden=11, span=(0, 1)),
}
