"""What `design` returns, and what the user should know about it."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from hybridopt.i18n import tr
from hybridopt.inverse.question import Goal, Question
from hybridopt.inverse.search import Search, Trials
from hybridopt.predictors.baselines import model_name
from hybridopt.space import Integer

_EDGE = 0.99  # remoteness


@dataclass(frozen=True)
class Candidate:
    """One set of inputs. Each dict is keyed by the name of a column or a goal."""

    inputs: dict[str, Any]
    predicted: dict[str, float]
    low: dict[str, float | None]  # the interval's ends; None with too few rows, or far outside them
    high: dict[str, float | None]
    goals: dict[str, float]
    on_bound: dict[str, str]  # "lower" or "upper"
    supported: bool  # it lies among the training rows


@dataclass(frozen=True)
class Design:
    """Candidates that meet every constraint, best first; with several goals, best in the first goal first."""

    candidates: list[Candidate]
    goals: list[Goal]
    exploring: bool
    level: float
    evaluations: int
    notes: list[str]

    @property
    def best(self) -> Candidate:
        return self.candidates[0]

    @property
    def is_front(self) -> bool:
        return len(self.goals) > 1 and not self.exploring

    @property
    def title(self) -> str:
        kind = "Next experiments" if self.exploring else "Pareto front" if self.is_front else "Best inputs"
        return f"{kind} to {' and '.join(map(str, self.goals))}"

    def table(self) -> pd.DataFrame:
        """A row per candidate, which `predict` can read back."""
        rows = []
        for each in self.candidates:
            results: dict[str, Any] = {}
            for name, value in each.predicted.items():
                results |= {
                    f"{name}_pred": value,
                    f"{name}_low": each.low[name],
                    f"{name}_high": each.high[name],
                }
            results |= {name: v for name, v in each.goals.items() if name not in each.predicted | each.inputs}
            results |= {"on_bound": ", ".join(each.on_bound), "supported": "yes" if each.supported else "no"}
            rows.append(
                each.inputs | {f"{name}_" if name in each.inputs else name: v for name, v in results.items()}
            )
        return pd.DataFrame(rows)

    def as_json(self) -> dict[str, Any]:
        return {
            "candidates": [asdict(each) for each in self.candidates],
            "goals": [str(goal) for goal in self.goals],
            "level": self.level,
            "evaluations": self.evaluations,
            "notes": self.notes,
        }


def describe(search: Search, chosen: Trials, wanted: int) -> Design:
    question, evaluations = search.question, len(search.trials)
    model, domain, region = question.model, question.model.domain, question.region
    X, predicted = chosen.rows[:, : len(model.inputs)], chosen.rows[:, len(model.inputs) :]
    level = question.options.level or model.level
    _, low, high = model.outputs(X, level).values()
    supported = ~domain.outside(X).any(axis=1) & (domain.fills_ranges | (domain.remoteness(X) <= 1 + 1e-9))
    reached = question.reached(chosen.rows)

    def by_target(values: Any) -> dict[str, Any]:
        return {
            name: None if math.isnan(v) else v for name, v in zip(model.targets, values.tolist(), strict=True)
        }

    candidates = [
        Candidate(
            inputs=region.inputs(X[i]),
            predicted=by_target(predicted[i]),
            low=by_target(low[i]),
            high=by_target(high[i]),
            goals={goal.name: float(value) for goal, value in zip(question.goals, reached[i], strict=True)},
            on_bound=region.on_bound(X[i]),
            supported=bool(supported[i]),
        )
        for i in range(len(X))
    ]
    design = Design(candidates, question.goals, bool(question.options.explore), level, evaluations, [])
    if search.stop.is_set():
        design.notes.append(tr(t"The search was stopped after {evaluations:,} predictions."))
    design.notes.extend(
        [*_about_the_question(question, level), *_about_the_answers(question, design, wanted)]
    )
    for reason, marks in model.blank_reasons(X).items():
        if count := int(marks.any(axis=1).sum()):
            design.notes.append(tr(t"Candidates whose interval is blank ({reason}): {count:,}."))
    if len(question.goals) == 1 and not design.exploring:
        design.notes.extend(_about_the_best(question, design.best, domain.remoteness(X[:1])[0]))
    return design


def _about_the_question(question: Question, level: float) -> list[str]:
    model, options = question.model, question.options
    notes = [f"'{typed}' is taken to mean '{name}'." for typed, name in question.columns.guesses.items()]
    notes += question.region.notes
    asked = set(map(question.columns.find, options.integer))
    if whole := [
        n for n, v in question.region.space.free.items() if isinstance(v, Integer) and n not in asked
    ]:
        notes.append(tr(t"Whole numbers, as in the data: {', '.join(whole)}. @continuous allows fractions."))
    if all(model_name(member.model) == "mean" for member in model.members):
        notes.append(tr("The model is the mean of the target, so no candidate is better than another."))
    if not len(model.domain.centres):
        notes.append(
            tr("The model file holds only each input's range, so unusual combinations are not ruled out.")
        )
    if not model.calibration.supports(level):
        notes.append(model.calibration.why_blank(level))
    return notes


def _about_the_answers(question: Question, design: Design, wanted: int) -> list[str]:
    notes, found, domain = list[str](), len(design.candidates), question.model.domain
    if found < wanted:
        why = (
            "the goals hardly conflict, or few choices exist"
            if design.is_front
            else "no others differ enough"
        )
        notes.append(tr(t"Found {found} of the {wanted} candidates asked for: {why}."))
    if outside := sum(not each.supported for each in design.candidates):
        why = "" if design.exploring or question.options.extrapolate else " Your limits ask for that."
        notes.append(
            tr(
                t"{outside} of {found} candidates lie outside the training data, where predictions and "
                t"intervals cannot be trusted.{why}"
            )
        )
    for name, low, high in zip(question.model.targets, domain.target_low, domain.target_high, strict=True):
        if any(not low <= each.predicted[name] <= high for each in design.candidates):
            notes.append(
                tr(
                    t"Some predictions of '{name}' lie beyond all that was measured ({low:.4g} to {high:.4g}). "
                    t"Confirm them by experiment."
                )
            )
    return notes


def _about_the_best(question: Question, best: Candidate, remoteness: float) -> list[str]:
    notes, goal, domain = list[str](), question.goals[0], question.model.domain
    if goal.kind == "match":
        reached = best.goals[goal.name]
        targets = [place - len(best.inputs) for place in goal.expression.columns if place >= len(best.inputs)]
        scale = (
            domain.target_spread[targets[0]]
            if targets and goal.expression.is_column
            else abs(goal.value) or 1
        )
        if abs(reached - goal.value) <= 0.01 * scale:
            return []
        notes.append(
            tr(t"No candidate reaches {goal.name} = {goal.value:g}. The nearest gives {reached:.4g}.")
        )
    if best.on_bound:
        sides = ", ".join(f"{name} ({side})" for name, side in best.on_bound.items())
        notes.append(tr(t"The best candidate sits on a bound of {sides}. Better values may lie beyond."))
    if best.supported and remoteness > _EDGE and not (domain.fills_ranges or question.options.extrapolate):
        notes.append(tr("The best candidate is at the edge of the training data. @explore looks beyond it."))
    return notes
