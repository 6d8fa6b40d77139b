"""The figures of `explain`. Each takes one target's rows of an `Explanation` table."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.figure import Figure

from hybridopt.explanation.explain import Explanation
from hybridopt.reports.figures import BLACK, BLUE, GREY, canvas, shortened
from hybridopt.reports.importance import MOST_INPUTS, importance_figure

MOST_CURVES = 12


def explanation_figures(explanation: Explanation, target: str) -> Iterator[tuple[str, str, Figure]]:
    """The name, caption and figure of each picture of one target."""

    def rows(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["target"] == target] if len(table) else table

    importance = rows(explanation.importance)
    ranked = list(importance["input"])
    measure = "Rise in RMSE when shuffled" if explanation.scored else "RMS change of prediction when shuffled"
    caption = "Permutation importance. Whiskers are one standard deviation of the shuffles."
    yield "importance", caption, importance_figure(importance, measure)
    if len(impact := rows(explanation.impact)):
        caption = "Mean impact value: the prediction with an input 10% higher, less that with it 10% lower."
        yield "miv", caption, importance_figure(impact.rename(columns={"miv": "importance"}), "MIV")
    if len(effects := rows(explanation.effects)):
        caption = (
            "The mean prediction as one input is varied, most important first. The band holds 80% of single "
            "rows' curves, shifted to one mean: it is wide where the effect depends on other inputs."
        )
        more = f" The workbook has all {len(ranked)} inputs." if len(ranked) > MOST_CURVES else ""
        yield "effects", caption + more, effects_figure(effects, ranked)
    if len(surface := rows(explanation.surface)):
        caption = "The mean prediction over the two most important number inputs. Corners may have no data."
        yield "surface", caption, surface_figure(surface)
    if len(shapley := rows(explanation.shapley)):
        caption = "Shapley values: a dot is how far an input moves one row's prediction from the mean."
        yield "shapley", caption, shapley_figure(shapley)


def effects_figure(effects: pd.DataFrame, ranked: Sequence[str]) -> Figure:
    """The panels share their vertical scale, so that a flat curve means a small effect."""
    curves = dict(list(effects.groupby("input")))
    names = [name for name in ranked if name in curves][:MOST_CURVES]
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
                    axes.xaxis.set_major_locator(ticker.MaxNLocator(3))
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
    target, first, second = (
        shortened(name, 32) for name in surface[["target", "input_1", "input_2"]].iloc[0]
    )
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
        figure.colorbar(dots, label="Value of the input", aspect=40).set_ticks([0, 1], labels=["low", "high"])
        axes.set_yticks(range(len(names)), [shortened(name, 26) for name in names])
        axes.tick_params(axis="y", length=0)
        axes.set(xlabel="Shapley value", title=shortened(shapley["target"].iloc[0], 32))
        axes.set_ylim(len(names) - 0.4, -0.6)
    return figure
