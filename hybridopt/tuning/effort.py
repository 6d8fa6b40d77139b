"""How much work a run does, from its effort and the number of training rows."""

from dataclasses import dataclass

from hybridopt.options import RunOptions
from hybridopt.tuning.blending import FEW_ROWS

_SCALE = {"quick": 0.4, "normal": 1.0, "thorough": 2.5}


@dataclass(frozen=True)
class Effort:
    hyper_budget: int
    weight_budget: int
    fit_scale: float  # `Shape.effort`
    ensemble: int
    fresh_folds: int


def effort_for(options: RunOptions, rows: int, portfolio: bool = False) -> Effort:
    scale, breadth = _SCALE[options.effort], 1.25 if portfolio else 1
    usual_budget = 48 if rows <= 5000 else 32 if rows <= 20_000 else 24 if rows <= 100_000 else 16
    hyper, weights = round(usual_budget * scale * breadth), round(1500 * scale)
    if options.budget is not None:
        hyper = min(hyper, options.budget // 2) if options.search == "both" else options.budget
        weights = options.budget - hyper if options.search == "both" else options.budget
    return Effort(
        hyper_budget=0 if options.search == "weights" else hyper,
        weight_budget=0 if options.search == "hyper" else weights,
        fit_scale=scale,
        ensemble=options.ensemble
        or round(
            {"quick": 3, "normal": 5, "thorough": 8}[options.effort]
            * (1.6 if portfolio or rows < FEW_ROWS else 1)
        ),
        fresh_folds=4 if rows > 20_000 or options.effort == "quick" else 8,
    )
