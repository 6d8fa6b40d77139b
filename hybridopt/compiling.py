"""The decorator that turns a function into a cached, compiled kernel."""

import hashlib
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from hybridopt.i18n import tr

# No fastmath: it assumes that there are no NaNs, which would hide a diverged fit.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_njit: Any = numba.njit


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` with numba on first use: without the GIL, and cached on disk.

    numba's cache misses an edit to a callee in another file, so the cache entry is named after the
    contents of every module in the kernel's package.
    """
    package = Path(inspect.getfile(function)).with_name("__init__.py")
    if package.exists():
        function.__qualname__ += f"_{_source_digest(package.parent)}"
    compiled = _njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # nowhere to keep a cache: a read-only install and home folder
        compiled._cache = _QuickCache(function)  # as `cache=True` does
    return compiled


class _QuickCache(FunctionCache):
    """Loads a kernel without the quarter of a second of imports that only compiling one needs."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        runtime_only = target_context.subtarget(refresh=partial(rtsys.initialize, target_context))
        return super().load_overload(sig, runtime_only)


def subroutine[Function: Callable[..., Any]](function: Function, *, any_order: bool = False) -> Function:
    """Compile a function that only kernels call, which is quicker than compiling a `kernel`.

    `any_order` lets the compiler regroup sums, which it must do to vectorise them.
    """
    liberties = {"reassoc", "contract"} if any_order else False
    return _njit(**_OPTIONS | {"no_cpython_wrapper": True, "fastmath": liberties})(function)


@cache
def _source_digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:10]


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said:
            self.said = True
            logging.getLogger("hybridopt").info(
                tr("Compiling what this run needs; each part is compiled once.")
            )

    def on_end(self, ended: event.Event) -> None:
        """Nothing to add."""


event.register("numba:compile", _CompileNotice())
