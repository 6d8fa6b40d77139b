"""A run's numbers as tables and sentences, shared by the terminal, the workbook and the page."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hybridopt.metrics import HEADLINE, LABELS
from hybridopt.reports.cells import format_cell
from hybridopt.settings import format_value

if TYPE_CHECKING:  # `bench` needs `score_cells`, but no networks
    from hybridopt.trained.model import TrainedModel
    from hybridopt.tuning.run import Run


def score_cells(scores: Mapping[str, float | None], names: Sequence[str] = HEADLINE) -> dict[str, float]:
    """Metrics by their labels, with MAPE as a percentage and NaN where one is undefined."""
    cells = {}
    for name in names:
        value = np.nan if (score := scores[name]) is None else score
        label = LABELS[name] + (" %" if name in ("mape", "rr") else "")
        cells[label] = 100 * value if name == "mape" else value
    return cells


def new_scores_table(model: TrainedModel, metrics: Mapping[str, Mapping[str, float | None]]) -> pd.DataFrame:
    """The scores of a predicted file, each above that of the model's own test rows."""
    rows = [
        {
            "Target": target,
            "Rows": name,
            **score_cells(scores),
            "Coverage %": np.nan if scores["coverage"] is None else 100 * scores["coverage"],
        }
        for target, new in metrics.items()
        for name, scores in (("this file", new), ("stored test", model.test_scores.get(target)))
        if scores
    ]
    return pd.DataFrame(rows)


def judged_part(run: Run) -> str:
    """The rows that say most about new data: "test", or "cv" if none were set aside."""
    return "test" if "test" in run.metrics[run.model.targets[0]] else "cv"


def headline_scores(run: Run, target: str) -> tuple[str, dict[str, float]]:
    """The `judged_part`, and the main scores on it."""
    part = judged_part(run)
    return part, score_cells(run.metrics[target][part], ("r2", "rmse", "mae"))


def metrics_table(run: Run, target: str, names: Sequence[str] = HEADLINE) -> pd.DataFrame:
    """One row per model (the tuned one, then each baseline) and part (train, cv, test)."""
    return pd.DataFrame(
        {"Model": model, "Rows": part, **score_cells(scores, names)}
        for model, metrics in {run.label: run.metrics, **run.baselines}.items()
        for part, scores in metrics[target].items()
    )


def headline_table(run: Run, target: str) -> tuple[pd.DataFrame, list[int]]:
    """`metrics_table` for reading, with each model named once, and the places of the rows to compare."""
    table = metrics_table(run, target)
    table["Model"] = table["Model"].mask(table["Model"].duplicated(), "")
    return table, np.flatnonzero(table["Rows"] == judged_part(run)).tolist()


def chosen_table(run: Run) -> pd.DataFrame:
    """The candidates that the model is made of."""
    rows = [
        {
            "Model": one["model"],
            "Weight": one["weight"],
            "Search score (optimistic)": one["cost"],
            "Settings": "  ".join(f"{name}={format_value(value)}" for name, value in one["settings"].items())
            or "the defaults",
        }
        for one in run.chosen
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def starts_table(run: Run) -> pd.DataFrame:
    """After a weight search: the network from the searched start, beside the same from random starts."""
    comparison = run.start_comparison
    return pd.DataFrame(
        {
            "Start": name,
            "RMSE": side["error"],
            "Lowest": side["lowest_error"],
            "Highest": side["highest_error"],
            "Reached goal": f"{side['reached_goal']} of {side['starts']}",
            "Epochs": None if side["epochs_to_goal"] is None else round(side["epochs_to_goal"]),
            "Seconds": side["seconds_to_goal"],
        }
        for name, side in (("searched", comparison["searched"]), ("random", comparison["random"]))
    ).astype({"Epochs": "Int64"})


def starts_sentence(run: Run) -> str:
    comparison = run.start_comparison
    relative = ", relative to each target's spread" if len(run.metrics) > 1 else ""
    return (
        f"RMSE is on the {comparison['rows']} rows{relative}; random starts show their median. "
        f"Epochs and seconds are those needed to reach a scaled training MSE of "
        f"{format_cell(float(comparison['goal']))}, and leave out the search's own "
        f"{comparison['search_seconds']:.2f} s."
    )


def cost_name(run: Run, stage: str) -> str:
    return run.cost_names[stage] + (" of scaled targets" if len(run.metrics) > 1 else "")


def search_sentence(run: Run) -> str:
    """How much was searched, and the search's own score with the warning that it needs."""
    if run.history.empty:
        return "There was nothing to search."
    names = run.history["stage"].map(lambda stage: cost_name(run, stage))
    best = run.history["cost"].groupby(names, sort=False).min()
    scores = " and ".join(f"{name} {format_cell(cost)}" for name, cost in best.items())
    return (
        f"The search's own score for the best of its {run.evaluations:,} candidates ({scores}) "
        "is optimistic, since it was used to choose."
    )


def coverage_sentence(run: Run, target: str) -> str:
    """Empty if there are no test rows or no intervals."""
    if (coverage := run.coverage[target]) is None:
        return ""
    tested = int(run.predictions.loc[run.predictions["part"] == "test", f"{target}_low"].count())
    return (
        f"The {run.model.level * 100:g}% intervals hold {round(coverage * tested):,} of the "
        f"{tested:,} test rows ({coverage:.1%})."
    )


def settings_table(run: Run) -> pd.DataFrame:
    """Every setting and version that the result depends on."""
    facts = {"data": run.source, "data digest": run.data_digest, **run.settings, **run.versions}
    values = [str(value) if isinstance(value, float) else format_value(value) for value in facts.values()]
    return pd.DataFrame({"Setting": list(facts), "Value": values})


def workbook_sheets(run: Run) -> dict[str, pd.DataFrame]:
    """The sheets of results.xlsx, by name."""
    scores = {target: metrics_table(run, target, list(LABELS)) for target in run.metrics}
    sentences = [
        *run.reading,
        run.makeup,
        search_sentence(run),
        *(f"{target}: {line}" for target in run.metrics if (line := coverage_sentence(run, target))),
        *([starts_sentence(run)] if run.start_comparison else []),
        *run.notes,
    ]
    sheets = {
        "metrics": pd.concat(scores, names=["Target"]).reset_index(level=0),
        "predictions": run.predictions,
        "history": run.history,
        "chosen": chosen_table(run),
        "importance": run.importance,
        "starts": starts_table(run) if run.start_comparison else pd.DataFrame(),
        "starting_weights": _starting_weights(run),
        "settings": settings_table(run),
        "notes": pd.DataFrame({"Note": sentences}),
    }
    return {name: sheet for name, sheet in sheets.items() if not sheet.empty}


def _starting_weights(run: Run) -> pd.DataFrame:
    rows = [
        (name, row + 1, column + 1, float(value))
        for name, values in run.starting_weights.items()
        for (row, column), value in np.ndenumerate(np.atleast_2d(values))
    ]
    return pd.DataFrame(rows, columns=["part", "row", "column", "value"])
