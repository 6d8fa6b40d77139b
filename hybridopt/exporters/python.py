"""One Python file that needs only NumPy."""

import base64
import math
import zlib
from typing import Any

import numpy as np

from hybridopt.exporters.model_graph import ModelGraph
from hybridopt.exporters.source_code import MAX_LITERALS, fill_template, narrowest, plain_model, read_template


def render(graph: ModelGraph) -> bytes:
    predict = read_template("python_classes.txt" if graph.classes else "python_numbers.txt").rstrip()
    recurrent = {"recurrent": "\n\n" + read_template("python_recurrent.txt")}
    model = _literal(plain_model(graph))
    return fill_template(read_template("python.txt"), graph, "#", model, recurrent, predict=predict)


def _literal(value: Any, indent: str = "") -> str:
    inner = indent + "    "
    if isinstance(value, dict):
        entries = "".join(f"{inner}{key!r}: {_literal(item, inner)},\n" for key, item in value.items())
        return f"{{\n{entries}{indent}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_literal(item, indent) for item in value)}]"
    if isinstance(value, np.ndarray):
        return _array(value)
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(str(value) if isinstance(value, str) else value)


def _array(array: np.ndarray) -> str:
    if array.size <= MAX_LITERALS:
        return f"np.array({_literal(array.tolist())})"
    narrow = narrowest(array)
    text = base64.b64encode(zlib.compress(narrow.tobytes())).decode()
    return f"_unpack({narrow.dtype.str!r}, {array.shape}, {text!r})"
