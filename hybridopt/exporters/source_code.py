"""What the Python and MATLAB exports share: the model as plain values, and a template to put them in."""

import json
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from hybridopt.exporters.blueprint import Blueprint, Input, LevelOrder, Part
from hybridopt.graph import MORLET_FREQUENCY, Activation, Affine, Operation
from hybridopt.tables.pipeline import TRANSFORMS

MOST_SPELT_OUT = 256  # a larger array is packed: a million literals would take long to parse


def plain_model(blueprint: Blueprint) -> dict[str, Any]:
    """Nested dicts and lists of text, numbers and arrays. Indices count from 0."""
    return {
        "inputs": [
            {
                "name": one.name,
                "kind": one.kind,
                "categories": list(one.categories),
                "folded": list(one.folded),
                "needed": one.needed,
            }
            for one in blueprint.inputs
        ],
        "targets": blueprint.targets,
        "members": [_plain_member(part) for part in blueprint.parts],
        **blueprint.limits,
    }


def _plain_member(part: Part) -> dict[str, Any]:
    pipeline = part.pipeline
    return {
        "weight": part.weight,
        "source": pipeline.source,
        "level": pipeline.level,
        **dict(zip(("fill", "centre", "factor", "low", "high"), pipeline.numbers.T, strict=True)),
        "steps": [_plain_step(operation) for operation in part.graph],
        "target_spread": pipeline.target_spread,
        "target_centre": pipeline.target_centre,
        "anchors": pipeline.anchors,
        "transforms": [TRANSFORMS[code] for code in pipeline.transform],
        "target_ceiling": pipeline.target_ceiling,
        "target_offset": pipeline.target_offset,
    }


def _plain_step(operation: Operation) -> dict[str, Any]:
    if isinstance(operation, Affine):
        return {"kind": "affine", "weights": operation.weights, "bias": operation.bias}
    if isinstance(operation, Activation):
        return {"kind": operation.name}
    return {"kind": "trees", **vars(LevelOrder.of(operation))}


def narrowest(array: np.ndarray) -> np.ndarray:
    """The array in the smallest little-endian type that loses nothing."""
    with np.errstate(over="ignore", invalid="ignore"):
        types = ("<i1", "<i2", "<i4") if array.dtype.kind == "i" else ("<f4",)
        return array.astype(next((kind for kind in types if (array.astype(kind) == array).all()), "<f8"))


def read_template(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def fill_template(template: str, blueprint: Blueprint, comment: str, model: str) -> bytes:
    """`comment` is the language's comment mark, and `model` the code that holds `plain_model`."""
    lines = [
        "Inputs, in order:",
        *(f"  {place}. {_described(one)}" for place, one in enumerate(blueprint.inputs, 1)),
        "Outputs, in order:",
        *(f"  {place}. {_quoted(name)}" for place, name in enumerate(blueprint.targets, 1)),
    ]
    columns = "\n".join(f"{comment} {line}" for line in lines)
    fields = {"name": blueprint.name, "columns": columns, "model": model, "morlet": MORLET_FREQUENCY}
    return Template(template).substitute(fields).encode()


def _described(one: Input) -> str:
    if one.kind == "number":
        return f"{_quoted(one.name)}: a number, {one.low:.6g} to {one.high:.6g} in training"
    if one.kind == "date":
        return f"{_quoted(one.name)}: a date"
    more = ", ..." if len(one.categories) > 8 else ""
    return f"{_quoted(one.name)}: one of {', '.join(map(_quoted, one.categories[:8]))}{more}"


def _quoted(name: str) -> str:
    """For a comment, which no kind of line break may end."""
    return json.dumps(name, ensure_ascii=not name.isprintable())
