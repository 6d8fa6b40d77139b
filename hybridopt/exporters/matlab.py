"""One MATLAB function, which needs no toolbox and also runs in GNU Octave."""

import base64
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from hybridopt.errors import InputError
from hybridopt.exporters.model_graph import ModelGraph
from hybridopt.exporters.source_code import MAX_LITERALS, fill_template, narrowest, plain_model, read_template
from hybridopt.i18n import tr

_LINE_LENGTH = 4000
_MAX_MEGABYTES = 120  # MATLAB opens no code file past about 128 MB
_CLASSES = {"i1": "int8", "i2": "int16", "i4": "int32", "f4": "single", "f8": "double"}
_CLASSES_USAGE = (
    "[Y, P] = {}(X) gives each row of X its class in Y, and the classes' probabilities in a row of P.\n"
    "% Y is a cell array of text, or a vector if the classes are numbers or truth values."
)
_RECURRENT_CASE = """
        case {'lstm', 'gru'}
            x = recurrent_states(x, operation);"""
_KEYWORDS = (
    "break case catch classdef continue do else elseif end for function global if otherwise parfor "
    "persistent return spmd switch try until while"
)


def render(graph: ModelGraph) -> bytes:
    name, template = graph.name, read_template("matlab.txt")
    if not re.fullmatch(r"[A-Za-z]\w{0,62}", name, re.ASCII) or name in _KEYWORDS.split():
        advice = tr("Use English letters, digits and _, and start with a letter, as in predict_strength.m.")
        raise InputError(tr(t"MATLAB calls a function by its file name, and cannot call '{name}'. {advice}"))
    recurrent = {
        "recurrent_case": _RECURRENT_CASE,
        "recurrent": read_template("matlab_recurrent.txt") + "\n\n",
    }
    if re.search(rf"(?<![\w.$]){name}\(", template + recurrent["recurrent"] * graph.is_recurrent):
        raise InputError(tr(t"The function uses the name '{name}' itself. Choose another file name."))
    model = "\n".join(_assignments("stored", plain_model(graph)))
    if (megabytes := len(model) / 1e6) > _MAX_MEGABYTES:
        advice = tr("Use @format=onnx or @format=python, or train a single model with @ensemble=1.")
        raise InputError(tr(t"This model needs {megabytes:.0f} MB, more than MATLAB can open. {advice}"))
    if graph.classes:
        results, usage = "Y, P, parameters", _CLASSES_USAGE.format(name)
    else:
        results, usage = "Y, parameters", f"Y = {name}(X) predicts one row of Y for each row of X."
    return fill_template(template, graph, "%", model, recurrent, results=results, usage=usage)


def _assignments(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _assignments(f"{name}.{key}", item)
    elif isinstance(value, list | tuple):
        yield f"{name} = cell(1, {len(value)});"
        for place, item in enumerate(value, 1):
            yield from _assignments(f"{name}{{{place}}}", item)
    elif isinstance(value, str):
        yield f"{name} = {_text(value)};"
    else:
        yield f"{name} = {_matrix(np.atleast_2d(value))};"


def _text(text: str) -> str:
    """Other text goes as bytes, so that the code means the same in whatever encoding MATLAB reads it."""
    if text.isascii() and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return f"native2unicode(uint8({list(text.encode(errors='replace'))}), 'UTF-8')"


def _matrix(array: np.ndarray) -> str:
    if array.size <= MAX_LITERALS:
        rows = "; ...\n    ".join(" ".join(map(repr, row)) for row in (array * 1).tolist())
        return rows if array.size == 1 else f"[{rows}]"
    narrow = narrowest(array)
    text = base64.b64encode(narrow.tobytes(order="F")).decode()
    lines = "".join(f" ...\n'{text[at : at + _LINE_LENGTH]}'" for at in range(0, len(text), _LINE_LENGTH))
    return f"unpack_array('{_CLASSES[narrow.dtype.str[1:]]}', {list(array.shape)}, [{lines}])"
