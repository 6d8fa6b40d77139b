"""A comparison's tables, for the terminal, the page, LaTeX and the workbook."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from hybridopt.metrics import HEADLINE, LABELS
from hybridopt.reports.cells import format_cell
from hybridopt.reports.html import Grid
from hybridopt.reports.run_tables import score_cells
from hybridopt.settings import format_value
from hybridopt.studies.comparison import NO_DIFFERENCE, Comparison, Contrast, Result
from hybridopt.studies.experiment import runs_in_words


def _grid(rows: list[dict[str, Any]], caption: str, bold: list[int] | None = None) -> Grid:
    """Without the columns that would be empty."""
    return Grid(pd.DataFrame(rows, dtype=object).dropna(axis="columns", how="all"), caption, bold or [])


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _status(result: Result) -> str | None:
    if result.status == "failed":
        return f"{result.scores.count(None)} of {len(result.scores)} runs failed"
    return f"dropped after {len(result.scores)} runs" if result.status == "dropped" else None


def scores_table(comparison: Comparison, problem: str) -> Grid:
    results, experiment = comparison.results_on(problem), comparison.experiment
    twins = {one.method: one.median for one in comparison.results_on(experiment.twins.get(problem, ""))}
    rows = [
        {
            "Method": result.method,
            "Mean": result.mean,
            "SD": result.std,
            "Median": result.median,
            "Median, unshifted": twins.get(result.method),
            "Best": result.best,
            "Rank": result.rank,
            "Seconds": None if result.seconds is None else float(f"{result.seconds:.3g}"),
            "Status": _status(result),
        }
        for result in results
    ]
    runs = runs_in_words(comparison.runs)
    caption = f"{_capital(experiment.measure)} on {problem}, over {runs} (lower is better)"
    return _grid(rows, caption, [place for place, result in enumerate(results) if result.rank == 1])


def overview_table(comparison: Comparison) -> Grid:
    """One row per problem, and under a shifted function its unshifted twin."""
    experiment = comparison.experiment
    centre = "mean" if experiment.on_data else "median"
    rows = [
        {
            "Problem": "  (unshifted)" if block.name in experiment.twins.values() else block.name,
            **{f"{one.method} ": getattr(one, centre) for one in comparison.results_on(block.name)},
        }
        for block in experiment.blocks
    ]
    caption = (
        f"{_capital(centre)} {experiment.measure} over {runs_in_words(comparison.runs)} (lower is better)"
    )
    return Grid(pd.DataFrame(rows, dtype=object).rename(columns=str.rstrip), caption)


def _interval(contrast: Contrast) -> str | None:
    return None if contrast.low is None else f"{format_cell(contrast.low)} to {format_cell(contrast.high)}"


def _tally(comparison: Comparison, across: Contrast) -> str:
    own = [c for c in comparison.contrasts if c.problem and c.count and (c.a, c.b) == (across.a, across.b)]
    better, worse = (sum(one.finding == finding for one in own) for finding in ("better", "worse"))
    return f"{better}/{len(own) - better - worse}/{worse}"


def contrasts_table(comparison: Comparison, problem: str | None) -> Grid:
    """On one problem or, for None, across them all."""
    contrasts = [contrast for contrast in comparison.contrasts if contrast.problem == problem]
    rows = [
        {
            "Method": contrast.a,
            "Against": contrast.b,
            "Difference" if problem else "Ratio": contrast.effect,
            "95% interval": _interval(contrast),
            "p": contrast.p,
            "+/=/-": None if problem else _tally(comparison, contrast),
            "Finding": "unclear" if contrast.finding == NO_DIFFERENCE else contrast.finding,
        }
        for contrast in contrasts
    ]
    where = f"on {problem}" if problem else "across the problems"
    test = next((contrast.test for contrast in contrasts if contrast.test), None)
    caption = f"Contrasts {where}" + (f" ({test}, with Holm's correction)" if test else "")
    return _grid(rows, caption, [place for place, contrast in enumerate(contrasts) if contrast.significant])


def too_few_problems(comparison: Comparison, more: int) -> str:
    return f"the problems are too few to tell: use at least {len(comparison.problems) + more}"


def ranks_table(comparison: Comparison) -> Grid | None:
    """Mean ranks, and on functions the shares of the targets that were reached."""
    ranks = comparison.ranking.mean_ranks if comparison.ranking else {}
    if not ranks and not comparison.targets:
        return None
    rows = []
    for label in dict.fromkeys([*ranks, *comparison.targets]):
        budget = next(arm.budget for arm in comparison.experiment.arms if arm.label == label)
        shares = zip((4, 2, 1), comparison.targets.get(label, {}).values(), strict=False)
        reached = {f"Targets at {max(1, budget // part):,}": share for part, share in shares}
        rows.append({"Method": label, "Mean rank": ranks.get(label), **reached})
    parts = ["mean ranks"] if ranks else []
    if (ranking := comparison.ranking) and ranking.friedman_p is not None:
        found = f"Friedman's p = {format_cell(ranking.friedman_p)}"
        if more := ranking.more_for_friedman:
            found += f"; {too_few_problems(comparison, more)}"
        parts[0] += f" ({found})"
    if comparison.targets:
        parts.append("share of 51 targets reached, by evaluations")
    return _grid(rows, _capital("; ".join(parts)))


def tuning_table(comparison: Comparison) -> Grid | None:
    rows = [
        {
            "Method": tuning.method,
            "Setting": name,
            "Chosen": format_value(tuning.settings[name]) if tuning.settings else "default",
            "Importance": share,
        }
        for tuning in comparison.tuning
        for name, share in tuning.importance.items()
    ]
    trials = comparison.experiment.options.tune
    return _grid(rows, f"Optimizer settings after {trials} trials each") if rows else None


def headline_tables(comparison: Comparison) -> list[Grid]:
    """What the terminal shows, and the page begins with."""
    problems = comparison.problems
    if len(problems) == 1:
        grids = [scores_table(comparison, problems[0]), contrasts_table(comparison, problems[0])]
    else:
        grids = [overview_table(comparison), contrasts_table(comparison, None)]
    return list(filter(None, [tuning_table(comparison), *grids, ranks_table(comparison)]))


def _metric_rows(result: Result, names: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    for run, outcome in enumerate(result.outcomes, 1):
        for target, parts in outcome.get("metrics", {}).items():
            for part, scores in parts.items():
                about = {"Problem": result.problem, "Target": target, "Method": result.method, "Rows": part}
                yield {**about, "Run": run, **score_cells(scores, names)}


def _metrics_by_run(results: list[Result], names: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame([row for result in results for row in _metric_rows(result, names)])


def _averaged(by_run: pd.DataFrame) -> pd.DataFrame:
    """A metric that is undefined in some run has no mean."""
    groups = by_run.drop(columns="Run").groupby(["Problem", "Target", "Method", "Rows"], sort=False)
    return groups.mean(skipna=False).reset_index()


def metric_tables(comparison: Comparison, problem: str) -> list[Grid]:
    """The papers' table of training and test metrics, per target. None on a function."""
    by_run = _metrics_by_run(comparison.results_on(problem), HEADLINE)
    return [
        Grid(
            rows.drop(columns=["Problem", "Target"]),
            f"Training and test metrics for {target} in {problem}: means over the runs",
        )
        for target, rows in (_averaged(by_run).groupby("Target", sort=False) if len(by_run) else ())
    ]


def settings_table(comparison: Comparison) -> Grid:
    experiment = comparison.experiment
    groups = {"all": experiment.identity, "version": experiment.versions}
    groups |= {arm.label: arm.settings for arm in experiment.arms}
    rows = [
        {"Of": owner, "Setting": name, "Value": format_value(value)}
        for owner, settings in groups.items()
        for name, value in settings.items()
        if value not in (None, [], ())
    ]
    return _grid(rows, "")


def workbook_sheets(comparison: Comparison) -> dict[str, pd.DataFrame]:
    measure, results = comparison.experiment.measure, comparison.results
    words = [
        comparison.experiment.summary,
        f"The score is the {measure}.",
        comparison.verdict,
        *comparison.notes,
    ]
    runs = [
        {"problem": result.problem, "method": result.method, "run": run}
        | {name: outcome.get(name) for name in ("seed", "score", "evaluations", "seconds", "error")}
        for result in results
        for run, outcome in enumerate(result.outcomes, 1)
    ]
    by_run = _metrics_by_run(results, tuple(LABELS))
    optional = {"ranks": ranks_table(comparison), "tuning": tuning_table(comparison)}
    return {
        "results": pd.DataFrame(comparison.summary()["results"]).drop(columns="scores"),
        "contrasts": pd.DataFrame(map(asdict, comparison.contrasts)),
        "verdict": pd.DataFrame({"verdict": words}),
        **{name: grid.frame for name, grid in optional.items() if grid},
        **({"metrics": _averaged(by_run), "metrics by run": by_run} if len(by_run) else {}),
        "runs": pd.DataFrame(runs),
        "settings": settings_table(comparison).frame,
    }
