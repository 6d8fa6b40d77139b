"""The formulas of one row of the workbook, and the table of weights that they read.

A whole network is one array formula, so a row of a large ensemble takes a few cells for each member and not
one for each unit. Only functions of Excel 2007 are used, and no IF over an array, which LibreOffice
evaluates element by element. No text of the user's enters a formula: categories are read from cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from hybridopt.exporters.blueprint import Blueprint, Part
from hybridopt.graph import MORLET_FREQUENCY, Activation, Affine
from hybridopt.tables.pipeline import TRANSFORMS, Pipeline

ROW = "#"  # stands for the row's number
WEIGHTS_SHEET = "Weights"

# Excel allows 8,192 characters and 64 levels, and an activation may double a formula's length.
_MOST_CHARACTERS, _MOST_PRODUCTS = 3500, 16
_ACTIVATIONS = {
    "linear": "{0}",
    "tanh": "TANH({0})",
    "sigmoid": "(0.5+0.5*TANH({0}/2))",  # EXP would overflow
    "relu": "({0}*({0}>0))",
    "silu": "({0}*(0.5+0.5*TANH({0}/2)))",
    "morlet": f"(COS({MORLET_FREQUENCY}*{{0}})*EXP(-0.5*{{0}}^2))",
}


@dataclass(frozen=True)
class Cell:
    column: int
    label: str
    formula: str
    array_width: int = 0  # 0 for an ordinary formula


def _at(column: int, width: int = 1) -> str:
    first = f"${xl_col_to_name(column)}{ROW}"
    return first if width == 1 else f"{first}:{_at(column + width - 1)}"


class Formulas:
    """A row holds the inputs, then the predictions, which are the first of `cells`, then the workings."""

    def __init__(self, blueprint: Blueprint) -> None:
        self._inputs = blueprint.inputs
        self.weights: list[tuple[str, Sequence[Any]]] = []  # per row: a label, and numbers or a tuple of text
        self.categories: dict[int, str] = {}  # the range that lists each category input's values
        self.cells: list[Cell] = []
        self.width = len(blueprint.inputs) + len(blueprint.targets)

        self._places = self._store("input number", np.arange(len(self._inputs)) + 1)
        self._encode()
        outputs = [self._network(part, f"member {k}") for k, part in enumerate(blueprint.parts, 1)]
        shares = self._store("weight of each member", np.array([part.weight for part in blueprint.parts]))
        predictions = []
        for target, name in enumerate(blueprint.targets):
            first = self.width
            for k, (part, (output, scales)) in enumerate(zip(blueprint.parts, outputs, strict=True), 1):
                restored = self._restored(part.pipeline, target, _at(output + target), scales)
                self._work(f"member {k}: {name}", restored)
            total = f"SUMPRODUCT({_at(first, len(outputs))},{shares})"
            for side, limits in blueprint.limits.items():
                if np.isfinite(limits[target]):
                    limit = self._store(f"{side} possible {name}", limits[target : target + 1])
                    total = f"{'MAX' if side == 'lowest' else 'MIN'}({total},{limit})"
            predictions.append(Cell(len(self._inputs) + target, name, self._if_ready(total)))
        self.cells[:0] = predictions

    def _store(self, label: str, values: np.ndarray | tuple[str, ...]) -> str:
        """Put a vector or matrix on the sheet of weights, and return its range."""
        rows = [values] if isinstance(values, tuple) else np.atleast_2d(values).tolist()
        first = len(self.weights) + 1
        self.weights += [("" if place else label, row) for place, row in enumerate(rows)]
        return f"{WEIGHTS_SHEET}!$B${first}:${xl_col_to_name(len(rows[0]))}${len(self.weights)}"

    def _if_ready(self, expression: str) -> str:
        return f'=IF({self._ready},{expression},"")'

    def _work(self, label: str, expression: str, array_width: int = 0) -> int:
        """Add a working that only filled rows compute, and return its first column."""
        return self._append(label, self._if_ready(expression), array_width)

    def _append(self, label: str, formula: str, array_width: int = 0) -> int:
        self.cells.append(Cell(self.width, label, formula, array_width))
        self.width += max(array_width, 1)
        return self.cells[-1].column

    def _encode(self) -> None:
        """Per input, whether it is unknown, and its value: 0 if unknown; a category's place counts from 1."""
        count = len(self._inputs)
        self._values, self._unknown = self.width, self.width + count
        empty = [f'TRIM({_at(place)})=""' for place in range(count)]
        for place, one in enumerate(self._inputs):
            value = f"{_at(place)}-DATE(1970,1,1)" if one.kind == "date" else f"{_at(place)}+0"
            if one.kind == "category":
                value = self._category_number(place)
            self._append(f"value: {one.name}", f"=IF({empty[place]},0,{value})")
        for place, one in enumerate(self._inputs):
            unknown = f"{_at(self._values + place)}=0" if one.kind == "category" else empty[place]
            self._append(f"unknown: {one.name}", f"=IF({unknown},1,0)")
        ready = f"COUNTA({_at(0, count)})>0"
        if any(needed := [one.needed for one in self._inputs]):
            marks = self._store("needed", np.array(needed, dtype=int))
            ready = f"SUMPRODUCT({_at(self._unknown, count)},{marks})=0"
        self._ready = _at(self._append("row is filled", f"={ready}"))

    def _category_number(self, place: int) -> str:
        """By the exact spelling, else the folded one. MATCH would ignore case, and take * for a wildcard."""
        one, typed = self._inputs[place], f"TRIM({_at(place)})"
        labels = self.categories[place] = self._store(f"categories of {one.name}", one.categories)
        folded = self._store("their folded spellings", tuple(label or " " for label in one.folded))
        exact, alike = (
            f"SUMPRODUCT(EXACT({known},{text})*(COLUMN({known})-1))"
            for known, text in [
                (labels, typed),
                (folded, f'LOWER(SUBSTITUTE(SUBSTITUTE({typed}," ",""),"_",""))'),
            ]
        )
        return f"IF({exact}>0,{exact},{alike})"

    def _network(self, part: Part, label: str) -> tuple[int, int]:
        """The first column of the member's outputs, and the first row of its targets' scales."""
        x, width, layer = self._prepared(part.pipeline, label), len(part.pipeline.source), 0
        for operation in part.graph:
            if len(x) > _MOST_CHARACTERS or x.count("MMULT") > _MOST_PRODUCTS:
                x = _at(self._work(f"{label}: layer {layer}", x, width), width)
            if isinstance(operation, Affine):
                layer, width = layer + 1, len(operation.bias)
                weights = self._store(f"{label}: layer {layer} weights", operation.weights)
                x = f"(MMULT({x},{weights})+{self._store(f'{label}: layer {layer} bias', operation.bias)})"
            elif isinstance(operation, Activation):
                x = _ACTIVATIONS[operation.name].format(x)
        scales = len(self.weights) + 1
        for name in "spread", "centre", "ceiling", "offset":
            self._store(f"{label}: target {name}", getattr(part.pipeline, f"target_{name}"))
        return self._work(f"{label}: scaled output", x, width), scales

    def _prepared(self, pipeline: Pipeline, label: str) -> str:
        def stored(name: str, values: np.ndarray) -> str:
            return self._store(f"{label}: {name}", values)

        fill, centre, factor, low, high = pipeline.numbers.T
        # A cell cannot hold infinity, so unscaled inputs get limits far outside their training range.
        far = 1e6 * np.array([max(abs(one.low), abs(one.high)) or 1 for one in self._inputs])[pipeline.source]
        source = stored("input number", pipeline.source + 1)
        x, unknown = (
            f"LOOKUP({source},{self._places},{_at(first)}:{_at(first + len(self._inputs) - 1)})"
            for first in (self._values, self._unknown)
        )
        if (pipeline.level >= 0).any():
            level = stored("category number", pipeline.level + 1)
            x = f"{x}*({level}=0)+({x}={level})*({level}>0)"
        x = f"({x}+{unknown}*{stored('fill', fill)}-{stored('centre', centre)})*{stored('factor', factor)}"
        lowest = stored("lowest", np.where(np.isinf(low), -far, low))
        highest = stored("highest", np.where(np.isinf(high), far, high))
        return f"((ABS({x}-{lowest})+{lowest}-ABS({x}-{highest})+{highest})/2)"

    def _restored(self, pipeline: Pipeline, target: int, output: str, scales: int) -> str:
        spread, centre, ceiling, offset = (
            f"{WEIGHTS_SHEET}!${xl_col_to_name(target + 1)}${row}" for row in range(scales, scales + 4)
        )
        y = f"{output}*{spread}+{centre}"
        if len(pipeline.anchors):
            y += f"+{_at(self._values + int(pipeline.anchors[target]))}"
        undone = {
            "none": y,
            "sqrt": f"MAX(MIN({y},{ceiling}),0)^2",
            "log": f"EXP(MIN({y},{ceiling}))-{offset}",
        }
        return undone[TRANSFORMS[pipeline.transform[target]]]
