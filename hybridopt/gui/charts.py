"""Coordinates for the SVG curve that grows while a search runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from hybridopt.tuning.monitor import Progress

WIDTH, HEIGHT = 440, 230


@dataclass(frozen=True)
class Curve:
    of_weights: bool
    stages: list[tuple[str, float, str, str]]  # its name, where it begins, and the points of best and mean
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def curves(steps: Sequence[Progress]) -> list[Curve]:
    """One for the hyperparameters and one for the weights, whose costs are not alike."""
    scored = [step for step in steps if math.isfinite(step.best)]
    kinds = [list(group) for _, group in groupby(scored, lambda step: step.stage == "weights")]
    return [_curve(kind, kind[-1].total if kind is kinds[-1] else kind[-1].done) for kind in kinds]


def _curve(steps: list[Progress], total: int) -> Curve:
    best, mean = np.array([(step.best, step.mean) for step in steps]).T
    means = mean[np.isfinite(mean)]  # a few dreadful ones must not flatten the curve
    low, high = best.min(), max(best.max(), np.quantile(means, 0.9) if len(means) else -np.inf)
    if logarithmic := 0 < 10 * low < high:
        low, high = low / 1.2, high * 1.2
        ticks = LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=8).tick_values(low, high)
    else:
        margin = 0.08 * (high - low or abs(high) or 1)
        low, high = low - margin, high + margin
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    scale = math.log if logarithmic else float

    def x(done: float) -> float:
        return round(WIDTH * done / total, 1)

    def y(cost: float) -> float:
        share = (scale(min(max(cost, low), high)) - scale(low)) / (scale(high) - scale(low))
        return round(HEIGHT * (1 - share), 1)

    stages = []
    for stage, group in groupby(steps, lambda step: step.stage):
        own = list(group)
        best_points = " ".join(f"{x(step.done)},{y(step.best)}" for step in own)
        mean_points = " ".join(f"{x(step.done)},{y(step.mean)}" for step in own if math.isfinite(step.mean))
        stages.append((stage, x(own[0].done), best_points, mean_points))
    counts = MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]).tick_values(0, total)
    return Curve(
        steps[0].stage == "weights",
        stages,
        [(x(count), f"{count:,.0f}") for count in counts if 0 <= count <= total],
        [(y(tick), f"{tick:.5g}") for tick in ticks if low <= tick <= high],
    )
