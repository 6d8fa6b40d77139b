"""Cholesky factors for Levenberg-Marquardt. SciPy's LAPACK holds the GIL, so it gets only the cheap step."""

from typing import Any

import numpy as np

from hybridopt.compiling import kernel
from hybridopt.nets.products import multiply
from hybridopt.nets.simd import aligned_zeros, at, padded, scale, start_of, whole_vectors
from hybridopt.space import Floats

_PANEL = 12  # rows that share one product with all the rows above them


def damped_factor(lower: Floats, damping: float) -> Floats | None:
    """L, with L Lᵀ = A + damping · I, from the lower triangle of A; None unless that is positive definite."""
    matrix = lower.copy()
    matrix.flat[:: len(matrix) + 1] += damping
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None


def solve(factor: Floats, right: Floats) -> Floats:
    """x, with L Lᵀ x = right."""
    from scipy.linalg import lapack  # takes longer to import than a small prediction does to run

    return lapack.dpotrs(factor.T, right)[0]


@kernel
def _invert(factor: Any, inverse: Any) -> None:
    """Forward substitution on zeros: row i of L⁻¹ is (eᵢ - Σ_k<i L[i, k] · row k) / L[i, i]."""
    (size, width), left, rows = inverse.shape, start_of(factor), start_of(inverse)
    strides = (size, 1, width, width)
    for top in range(0, size, _PANEL):
        end, panel = min(top + _PANEL, size), at(rows, top * width)
        multiply(
            panel, at(left, top * size), rows, panel, (end - top, whole_vectors(rows, top), top), strides
        )
        for i in range(top, end):
            row, used = at(rows, i * width), whole_vectors(rows, i + 1)
            multiply(row, at(left, i * size + top), panel, row, (1, used, i - top), strides)
            row[i] = -1
            scale(used, (row, -1 / factor[i, i]))


def trace_of_inverse(factor: Floats) -> float:
    """The trace of (L Lᵀ)⁻¹, which is the sum of the squares of L⁻¹."""
    inverse = aligned_zeros(len(factor) * padded(len(factor), float), float)
    _invert(factor, inverse.reshape(len(factor), -1))
    return float(inverse @ inverse)
