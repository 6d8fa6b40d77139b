"""The arms of a comparison on data: every optimizer with every model, under each recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hybridopt.defaults import AUTO, RECIPES, Recipe, recipe_name
from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.options import DataOptions, RunOptions
from hybridopt.predictors.member import PlainModel
from hybridopt.registry import name_of, registered_as, resolve
from hybridopt.settings import settings_of
from hybridopt.studies import lineup
from hybridopt.studies.experiment import RANDOM, UNTUNED, Arm
from hybridopt.studies.options import CompareOptions
from hybridopt.tuning.plan import Plan, make_plan

DEFAULT_MODEL = "bp"
# Lower than `combine`'s, since a comparison makes hundreds of searches. The same for a table of any size.
_BUDGETS = {"hyper": 40, "weights": 1500, "both": 1540}
_EFFORTS = {"quick": 0.5, "normal": 1, "thorough": 2.5}
_DESCRIBED_ELSEWHERE = {"optimizer", "recipe", *DataOptions.model_fields}


def recipes_named(given: Any) -> dict[str, Recipe]:
    return {name: RECIPES[name] for name in map(recipe_name, lineup.listed(given))}


@dataclass
class Pairing:
    """Each model, as set up by a recipe or by none, makes a column: untuned, random search and the rest."""

    fitness: Any
    recipes: dict[str, Recipe]
    options: CompareOptions
    notes: list[str]
    _arms: dict[str, Arm] = field(default_factory=dict)
    _columns: dict[str, dict[str, Any]] = field(default_factory=dict)

    def arms(self, optimizer: Any, model: Any, settings: Mapping[str, Any]) -> list[Arm]:
        """A recipe adds its optimizer to those given, and its model if none is given."""
        articles = self.recipes.values()
        wanted = optimizer or (() if articles else None)
        given = lineup.optimizers_with_controls(wanted, self.options.baseline, self.notes)
        published = {a.optimizer[0]: resolve("optimizer", a.optimizer[0]) for a in articles}
        models = _models(model or [article.model[0] for article in articles] or DEFAULT_MODEL, self.notes)
        of_fitness = {key: value for key, value in settings.items() if key.startswith("fitness.")}
        others = {key: value for key, value in settings.items() if key not in of_fitness}
        shares = lineup.share_settings(others, {"opt": published | given, "model": models})
        for name in self.recipes or [""]:
            article = self.recipes.get(name)
            for label in [article.model[0]] if article and not model else models:
                own = {f"model.{key}": value for key, value in shares["model"][label].items()}
                column = self._column(label, models[label], name, own | of_fitness)
                self._fill(column, published | given, list(given), shares["opt"], article)
        return sorted(self._arms.values(), key=lambda arm: list(self._columns).index(arm.model or ""))

    def _column(self, label: str, model: Any, recipe: str, settings: dict[str, Any]) -> Arm:
        """The untuned arm. A model that a later recipe sets up differently gets that recipe's name too."""
        if recipe and model != AUTO and not settings_of(model, given_only=True):
            model = name_of("model", model) if registered_as("model", model) else model  # takes its settings
        plan = make_plan(RANDOM, model, self.fitness, recipe or None, settings, **self._run_options(recipe))
        setup = _describe(plan)
        column = label if self._columns.get(label, setup) == setup else f"{label} ({recipe})"
        self._columns[column] = setup
        arm = Arm(UNTUNED, None, 0, setup, column, plan)
        return self._arms.setdefault(arm.label, arm)

    def _fill(
        self,
        untuned: Arm,
        optimizers: Mapping[str, Any],
        given: list[str],
        shares: Mapping[str, dict[str, Any]],
        article: Recipe | None,
    ) -> None:
        """Where recipes share a column, each one's own optimizer keeps its published settings."""
        own = dict([article.optimizer]) if article else {}
        population = self.options.population or (article.population if article else None)
        for opt in dict.fromkeys([*given, *own]):
            optimizer = lineup.with_population(optimizers[opt], population, own.get(opt, {}) | shares[opt])
            settings = untuned.settings | lineup.describe_plugin("optimizer", "opt", optimizer)
            arm = Arm(opt, optimizer, untuned.plan.options.budget, settings, untuned.model, untuned.plan)
            if opt in own or arm.label not in self._arms:
                self._arms[arm.label] = arm

    def _run_options(self, recipe: str) -> dict[str, Any]:
        """Recipes that search the same thing share the largest of their budgets."""
        options = self.options
        stated = {name: value for name, value in options.given().items() if name in RunOptions.model_fields}
        search = stated.get("search", self.recipes[recipe].search if recipe else options.search)
        published = [article.budget for article in self.recipes.values() if article.search == search]
        budget = options.budget or max(published, default=round(_BUDGETS[search] * _EFFORTS[options.effort]))
        aids = {name: getattr(options, name) for name in ("ensemble", "warm_start", "cut")}
        return stated | aids | {"search": search, "budget": budget, "population": None, "jobs": None}


def _models(given: Any, notes: list[str]) -> dict[str, Any]:
    def bare(model: Any) -> Any:
        return model.plugin if isinstance(model, PlainModel) else model

    if isinstance(given, Mapping):
        wanted = lineup.labelled("model", {label: bare(model) for label, model in given.items()})
    else:
        wanted = lineup.labelled("model", list(map(bare, lineup.listed(given))))
    if not wanted:
        raise InputError(tr("Name at least one model, as in @model bp."))
    plugins = lineup.loaded("model", {label: one for label, one in wanted.items() if one != AUTO}, notes)
    return {
        label: plugins.get(label, AUTO) for label, one in wanted.items() if label in plugins or one == AUTO
    }


def _describe(plan: Plan) -> dict[str, Any]:
    """All that can change the results of one model's arms, apart from their optimizers and the data."""
    described = plan.describe()
    return {
        **{
            name: value
            for name, value in described.items()
            if name not in _DESCRIBED_ELSEWHERE and not name.startswith("opt.")
        },
        **({} if plan.portfolio else lineup.describe_plugin("model", "model", plan.models[0])),
        "stated model settings": sorted(settings_of(plan.models[0], given_only=True)),
    }
