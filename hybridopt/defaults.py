"""The only file of the core that names plugins: the defaults, and the pipelines of the source articles.

docs/recipes.md says what the articles publish and what we decided.
"""

import math
from dataclasses import dataclass
from typing import Any

from hybridopt.errors import unknown_name
from hybridopt.i18n import tr

AUTO = "auto"  # no plugin, but a blend of the models that ask for a share of its budget
DEFAULT_OPTIMIZER, RANDOM = "hybrid", "random"
DEFAULT_NETWORK = "bp"  # for a weight search, and in a comparison
DEFAULT_FITNESS, WEIGHT_FITNESS = "cv", "train"
SMALL_TABLE = 200  # rows; up to these, folds tell candidates apart too poorly for a long search to pay
# Shares of `auto`'s budget that replace the plugins' own, by task and most rows. The first that fits counts.
_SHARES: tuple[tuple[str, float, dict[str, float]], ...] = (
    # Trees are slow on many lags.
    ("forecasting", math.inf, {"bp": 0.6, "ridge": 0.4, "forest": 0.1, "wnn": 0.15, "dbn": 0.15, "sgp": 0}),
    # On few rows a Gaussian process is the best single model, and boosted trees add nothing to the blend.
    (
        "regression",
        SMALL_TABLE,
        {"sgp": 1.1, "forest": 0.7, "ridge": 0.5, "dbn": 0.25, "wnn": 0.25, "gbdt": 0},
    ),
    ("classification", math.inf, {"sgp": 0}),  # it adds nothing to the blend there
    ("regression", 1500, {}),
    ("regression", math.inf, {"sgp": 0}),  # its 1,000 kernels are then too few
)
# Laid over each start of a model. A series' errors come in runs, which trees that learn fast take for a rule.
TASK_STARTS: dict[tuple[str, str], dict[str, Any]] = {
    ("forecasting", "gbdt"): {
        "trees": 300,
        "learning_rate": 0.04,
        "depth": 5,
        "leaf_rows": 10,
        "input_share": 0.4,
    }
}
# Finds the inputs that matter. Its prior lets a length scale grow until the input has no effect.
SCREENING_MODEL = "gp", {"length_scale": 3, "prior_width": 1.5, "warp": 0}
COMPARED_OPTIMIZERS = "woa", "nrbo", "dbo"

# One network, and none of our own aids to the search.
_AS_PUBLISHED = {"ensemble": 1, "warm_start": False, "cut": False, "select": "off"}
_PUBLISHED_DBN = {"trainer": "momentum"}
_ALL_WEIGHTS = {"solve_output": False}  # the articles search the output layer too


@dataclass(frozen=True)
class Recipe:
    """Each plugin is a name with its settings."""

    optimizer: tuple[str, dict[str, Any]]
    model: tuple[str, dict[str, Any]]
    fitness: tuple[str, dict[str, Any]]
    search: str
    population: int
    budget: int
    split: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        return {"search": self.search, "budget": self.budget, "split": self.split, **_AS_PUBLISHED}


def _tuned_dbn(optimizer: str, budget: int) -> Recipe:
    return Recipe((optimizer, {}), ("dbn", _PUBLISHED_DBN), ("cv", {}), "hyper", 10, budget)


def _beetle_bp(optimizer: str) -> Recipe:
    model = "bp", {"hidden": (10,), "trainer": "lm", "weight_range": 1, **_ALL_WEIGHTS}
    return Recipe((optimizer, {}), model, ("train", {"metric": "mse"}), "weights", 30, 30 + 30 * 50)


RECIPES = {
    "woa-dbn": Recipe(
        ("woa", {"greedy": True}),
        ("dbn", _PUBLISHED_DBN | _ALL_WEIGHTS),
        ("holdout", {}),
        "weights",
        20,
        20 + 20 * 60,
    ),
    "woa-dbn-cv": _tuned_dbn("woa", 10 * 15),
    "nrbo-dbn": _tuned_dbn("nrbo", 10 + 10 * 15),
    "dbo-bp": _beetle_bp("dbo"),
    "idbo-bp": _beetle_bp("idbo"),
    "ga-bp": Recipe(
        ("ga", {"crossover": 0.2, "mutation": 0.1}),
        (
            "bp",
            {
                "hidden": (9,),
                "trainer": "lm",
                "epochs": 100,
                "goal": 1e-5,
                "weight_range": 0.5,
                "inner_epochs": 20,
                **_ALL_WEIGHTS,
            },
        ),
        ("train", {"metric": "ee"}),
        "weights",
        10,
        10 + 10 * 10,
        split="ordered",
    ),
    "ga-wnn": Recipe(
        ("ga-sa", {}),
        ("wnn", {"weight_range": 0.5, **_ALL_WEIGHTS}),
        ("train", {"metric": "mse"}),
        "weights",
        40,
        40 + 36 * 50,
    ),
}


def shares_for(task: str, rows: int) -> dict[str, float]:
    return next((shares for name, most, shares in _SHARES if name == task and rows <= most), {})


def recipe_name(typed: str) -> str:
    """Its key in `RECIPES`. Articles write these names in capitals."""
    if (name := typed.strip().lower()) not in RECIPES:
        raise unknown_name(tr("recipe"), typed, RECIPES)
    return name
