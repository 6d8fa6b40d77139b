"""MATLAB's .mat files."""

import math
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.sparse import issparse

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.tables.io.grid import Grid, listed, require_size
from hybridopt.tables.names import pick_one


def read_matlab(path: Path, wanted: str | None) -> Grid:
    """One matrix, or several side by side: those named, or a matrix and the vectors of its length."""
    matrices = dict(_matrices(_load(path), path.name))
    if not matrices:
        raise InputError(
            tr(
                t"{path.name} holds no matrix of real numbers. If it holds a table, run "
                t"writetable(T, 'data.xlsx') in MATLAB, and use that file."
            )
        )
    if wanted is not None:
        names = [pick_one(part, list(matrices), "variable") for part in re.split("[,，]", wanted)]
    else:
        names = sorted(matrices, key=lambda name: min(matrices[name].shape) == 1)
    if len(names) == 1:
        place = f"{path.name}, variable '{names[0]}'"
        return Grid(matrices[names[0]].tolist(), place, f"MATLAB file, variable '{names[0]}'")

    lengths = set.intersection(*(set(matrices[name].shape) for name in names)) - {1}
    if not lengths or (wanted is None and min(matrices[names[1]].shape) > 1):
        sizes = [f"{name} ({'x'.join(map(str, matrix.shape))})" for name, matrix in matrices.items()]
        raise InputError(
            tr(
                t"{path.name} holds several variables: {listed(sizes, 20)}. Choose one with @sheet, "
                t"or join some of one length, as in @sheet X,y."
            )
        )
    parts = {
        name: matrices[name] if len(matrices[name]) == max(lengths) else matrices[name].T for name in names
    }
    header = [
        name if part.shape[1] == 1 else f"{name}_{column + 1}"
        for name, part in parts.items()
        for column in range(part.shape[1])
    ]
    rows = np.hstack(list(parts.values())).tolist()
    note = f"The variables {listed(names)} are read side by side. --sheet chooses among them."
    return Grid([header, *rows], path.name, f"MATLAB file, variables {listed(names)}", [note] * (not wanted))


def _load(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            shapes = [shape for _, shape, _ in whosmat(file)]
            for shape in shapes:
                require_size(shape[0], math.prod(shape[1:]), path.name)
            require_size(1, sum(map(math.prod, shapes)), path.name)
            return loadmat(file)
    except InputError:
        raise
    except NotImplementedError:
        raise InputError(
            tr(
                t"{path.name} is in MATLAB's v7.3 format. Load it in MATLAB, and save it again with "
                t"save('data.mat', '-v7')."
            )
        ) from None
    except Exception as error:  # SciPy reports damage through many kinds of exception
        raise InputError(
            tr(t"{path.name} cannot be read as a MATLAB file ({error}). Save it again.")
        ) from None


def _matrices(
    variables: Mapping[str, Any], source: str, prefix: str = ""
) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if issparse(value):
            require_size(value.shape[0], value.shape[1], source)
            value = value.toarray()
        if name.startswith("__") or not isinstance(value, np.ndarray) or value.ndim != 2:
            continue
        if value.dtype.names and value.size == 1:  # a struct
            yield from _matrices(
                {key: value[key].item() for key in value.dtype.names}, source, f"{prefix}{name}."
            )
        elif value.size > 1 and value.dtype.kind in "biuf":
            yield prefix + name, value.astype(float)
        elif value.dtype.kind == "O" and min(value.shape) > 1:  # a cell array, as readcell gives
            yield prefix + name, np.frompyfunc(_cell_value, 1, 1)(value)


def _cell_value(cell: Any) -> Any:
    return (
        cell.item()
        if isinstance(cell, np.ndarray) and cell.size == 1 and cell.dtype.kind in "biufU"
        else None
    )
