"""The folder that `explain` writes: a page, a workbook and figures."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.figure import Figure

from hybridopt.explanation.explain import Explanation
from hybridopt.files import PathLike, new_run_folder
from hybridopt.i18n import shown, tr, translated
from hybridopt.reports.figures import BLACK, BLUE, GREY, canvas, save_figure, shortened
from hybridopt.reports.folders import Layout, ResultFolder, figure_files
from hybridopt.reports.html import Block, Grid, Notes, Section, write_page
from hybridopt.reports.importance import MOST_INPUTS, RISE_IN_RMSE, importance_figure
from hybridopt.tables.io.write import write_workbook

PAGE, WORKBOOK, FIGURES = "explanation.html", "explanation.xlsx", "explanation_figures"
_DRAWN = "importance", "miv", "effects", "surface", "shapley"
LAYOUT = Layout(
    tr("an explanation"),
    "explanation.json",
    usual=(PAGE, WORKBOOK, *figure_files(*(f"{FIGURES}/{name}" for name in _DRAWN))),
    rare=rf"{FIGURES}/({'|'.join(_DRAWN)})-\d+\.(png|svg)",
)

_MOST_TARGETS, _MOST_CURVES = 8, 12  # that are drawn
_CAUTION = tr(
    "This describes the model, which is only as good as its test scores. It shows no causes. On rows that "
    "the model was trained on, an input that it has only memorised can look important."
)


def write_explanation(
    explanation: Explanation, folder: PathLike | None = None, *, overwrite: bool = False
) -> Path:
    """Write an explanation as a page, a workbook and figures.

    Parameters
    ----------
    explanation : Explanation
    folder : path, default a new numbered folder under runs/
    overwrite : bool, default False
        Replace an earlier explanation in the folder.

    Returns
    -------
    Path
        The folder.
    """
    results = ResultFolder(new_run_folder("explain") if folder is None else Path(folder), LAYOUT)
    results.require_room(overwrite)
    with results.draft() as draft:
        _write_files(explanation, draft)
        results.publish(draft, {})
    return results.path


def _write_files(explanation: Explanation, path: Path) -> None:
    write_workbook(_sheets(explanation), path / WORKBOOK)
    notes = list(explanation.notes)
    targets = list(explanation.importance["target"].unique())
    if len(targets) > _MOST_TARGETS:
        notes.append(tr(t"The first {_MOST_TARGETS} targets are drawn; the workbook has them all."))
    sections = [Section(tr("How to read this"), [_CAUTION, Notes(notes)])]
    for number, target in enumerate(targets, 1):
        ending = f"-{number}" if len(targets) > 1 else ""
        figures = explanation_figures(explanation, target) if number <= _MOST_TARGETS else ()
        blocks: list[Block] = [
            save_figure(figure, path / FIGURES / f"{name}{ending}", caption)
            for name, caption, figure in figures
        ]
        sections.append(Section(target, [*blocks, Grid(ranking_table(explanation, target))]))
    subtitle = tr(t"{explanation.rows:,} rows of {explanation.source}")
    write_page(path / PAGE, tr("What drives the output"), sections, subtitle)


def ranking_table(explanation: Explanation, target: str) -> pd.DataFrame:
    """One target's inputs, most important first, with headings for people."""
    rows = explanation.ranking[lambda table: table["target"] == target]
    headings = shown([tr("Input"), tr("Importance"), tr("Spread"), "MIV", tr("MIV share %")])
    table = rows[["input", "importance", "spread", "miv"]].assign(share=100 * rows["share"])
    return table.set_axis(headings, axis=1)


def _sheets(explanation: Explanation) -> dict[str, pd.DataFrame]:
    sheets = {
        "importance": explanation.importance,
        "miv": explanation.impact,
        "effects": explanation.effects,
        "surface": explanation.surface,
        "shapley": explanation.shapley,
        "notes": pd.DataFrame({"note": shown([_CAUTION, *explanation.notes])}),
    }
    return {name: sheet for name, sheet in sheets.items() if len(sheet)}


def explanation_figures(explanation: Explanation, target: str) -> Iterator[tuple[str, str, Figure]]:
    """The name, caption and figure of each picture of one target."""

    def rows(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["target"] == target] if len(table) else table

    importance = rows(explanation.importance)
    inputs = list(importance["input"])
    measure = RISE_IN_RMSE if explanation.scored else tr("RMS change of prediction when shuffled")
    caption = tr("Permutation importance. Error bars are one standard deviation of the shuffles.")
    yield "importance", caption, importance_figure(importance, measure)
    if len(impact := rows(explanation.impact)):
        caption = tr("Mean impact value: the prediction with an input 10% higher, minus that with 10% lower.")
        yield "miv", caption, importance_figure(impact.rename(columns={"miv": "importance"}), "MIV")
    if len(effects := rows(explanation.effects)):
        parts = [
            tr("The mean prediction as one input is varied, most important first."),
            tr("The band holds 80% of the curves of single rows, shifted to the same mean."),
            tr("It is wide where the effect depends on other inputs."),
            tr(t"The workbook has all {len(inputs)} inputs.") if len(inputs) > _MOST_CURVES else "",
        ]
        yield "effects", tr(t"{parts:sentences}"), effects_figure(effects, inputs)
    if len(surface := rows(explanation.surface)):
        caption = tr("The mean prediction over the two most important number inputs. Corners may lack data.")
        yield "surface", caption, surface_figure(surface)
    if len(shapley := rows(explanation.shapley)):
        caption = tr("Shapley values: a dot is how far an input moves one row's prediction from the mean.")
        yield "shapley", caption, shapley_figure(shapley)


def effects_figure(effects: pd.DataFrame, ranked: Sequence[str]) -> Figure:
    """The panels share their vertical scale, so that a flat curve means a small effect."""
    curves = dict(list(effects.groupby("input")))
    names = [name for name in ranked if name in curves][:_MOST_CURVES]
    columns = 3 if len(names) in (5, 6, 9) else 4
    with canvas(len(names), columns=columns, size=(2.25, 2.0)) as (figure, panels):
        for place, (axes, name) in enumerate(zip(panels, names, strict=True)):
            curve, values = curves[name], list(curves[name]["value"])
            if isinstance(values[0], str):
                axes.vlines(range(len(values)), curve["low"], curve["high"], color=BLUE, alpha=0.25, lw=6)
                axes.plot(range(len(values)), curve["prediction"], "o", color=BLUE)
                labels = [shortened(value, 12) for value in values]
                axes.set_xticks(range(len(values)), labels, rotation=90 * (sum(map(len, labels)) > 18))
                axes.set_xlim(-0.5, len(values) - 0.5)
            else:
                axes.fill_between(values, curve["low"], curve["high"], color=BLUE, alpha=0.18, lw=0)
                axes.plot(values, curve["prediction"], color=BLUE, marker="o", markersize=2)
                if isinstance(values[0], pd.Timestamp):
                    locator = dates.AutoDateLocator(minticks=2, maxticks=4)
                    axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
                else:
                    whole = all(value % 1 == 0 for value in values)
                    axes.xaxis.set_major_locator(ticker.MaxNLocator(3, integer=whole))
            axes.set_xlabel(shortened(name, 26))
            axes.grid(axis="y")
            if place:
                axes.sharey(panels[0])
            axes.tick_params(axis="y", labelleft=place % columns == 0)
        panels[0].yaxis.set_major_locator(ticker.MaxNLocator(4))
        panels[0].autoscale(axis="y")
        figure.supylabel(shortened(effects["target"].iloc[0], 30), fontsize=9)
    return figure


def surface_figure(surface: pd.DataFrame) -> Figure:
    grid = surface.pivot(index="value_2", columns="value_1", values="prediction")
    target, first, second = (shortened(surface[key].iloc[0], 32) for key in ("target", "input_1", "input_2"))
    with canvas(size=(4.6, 3.6)) as (figure, (axes,)):
        filled = axes.contourf(grid.columns, grid.index, grid.to_numpy(), levels=12, cmap="viridis")
        figure.colorbar(filled, label=target)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
        axes.set(xlabel=first, ylabel=second)
    return figure


def shapley_figure(shapley: pd.DataFrame) -> Figure:
    """A row of dots per input, coloured by the rank of its value; categories and empty cells are grey."""
    sizes = shapley["shapley"].abs().groupby(shapley["input"], sort=False).mean()
    names = list(sizes.sort_values(ascending=False, kind="stable").index[:MOST_INPUTS])
    with canvas(size=(4.6, max(3.6, 0.9 + 0.27 * len(names)))) as (figure, (axes,)):
        axes.axvline(0, color=BLACK, lw=0.6)
        for place, name in enumerate(names):
            rows = shapley[shapley["input"] == name]
            ranks = rows["value"].mask([isinstance(value, str) for value in rows["value"]]).rank(pct=True)
            height = place + 0.55 * (np.arange(len(rows)) * 0.618 % 1 - 0.5)
            plain = ranks.isna().to_numpy()
            axes.scatter(rows["shapley"][plain], height[plain], 8, GREY, lw=0)
            dots = axes.scatter(rows["shapley"], height, 8, ranks, lw=0, cmap="coolwarm", vmin=0, vmax=1)
        bar = figure.colorbar(dots, label=translated("Value of the input"), aspect=40)
        bar.set_ticks([0, 1], labels=[translated("low"), translated("high")])
        axes.set_yticks(range(len(names)), [shortened(name, 26) for name in names])
        axes.tick_params(axis="y", length=0)
        axes.set(xlabel=translated("Shapley value"), title=shortened(shapley["target"].iloc[0], 32))
        axes.set_ylim(len(names) - 0.4, -0.6)
    return figure
