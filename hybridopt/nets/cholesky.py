"""Cholesky factors for Levenberg-Marquardt, from SciPy's LAPACK.

Its Python wrappers hold the GIL, which would stall every other fit, so its C functions are called instead.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from hybridopt.space import Floats

_UPPER = b"U"  # LAPACK reads by columns, so that is our lower triangle


@cache
def _routine(name: str, arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _lapack(name: str, *arguments: bytes | int | Floats) -> bool:
    """Run a routine in place on contiguous doubles, and say whether it succeeded."""
    status = ctypes.c_int()
    pointers = [
        ctypes.byref(ctypes.c_int(x)) if isinstance(x, int) else x if isinstance(x, bytes) else x.ctypes.data
        for x in arguments
    ]
    _routine(name, len(pointers) + 1)(*pointers, ctypes.byref(status))
    return status.value == 0


def damped_factor(lower: Floats, damping: float) -> Floats | None:
    """L, with L Lᵀ = A + damping · I, from the lower triangle of A; None unless that is positive definite.

    What lies above the diagonal is arbitrary, in both.
    """
    factor, size = np.array(lower, float, order="C"), len(lower)
    factor.flat[:: size + 1] += damping
    return factor if _lapack("dpotrf", _UPPER, size, factor, size) else None


def solve(factor: Floats, right: Floats) -> Floats:
    """x, with L Lᵀ x = right."""
    solution, size = np.array(right, float), len(factor)
    _lapack("dpotrs", _UPPER, size, 1, factor, size, solution, size)
    return solution


def trace_of_inverse(factor: Floats) -> float:
    """The trace of (L Lᵀ)⁻¹, which is the sum of the squares of L⁻¹."""
    inverse, size = np.tril(factor), len(factor)
    _lapack("dtrtri", _UPPER, b"N", size, inverse, size)
    return float(np.vdot(inverse, inverse))
