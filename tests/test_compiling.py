import os
import subprocess
import sys

import numpy as np
import pytest
from numba.core.errors import TypingError

from hybridopt import kernel
from hybridopt.compiling import _source_digest

KERNELS = """
import numpy as np
from hybridopt import kernel

@kernel
def doubled(values):
    return 2 * values

@kernel
def total(values):
    return doubled(values).sum()

print(total(np.arange(3.0)), len(total.stats.cache_hits))
"""
COMPILED, LOADED = [b"6.0", b"0"], [b"6.0", b"1"]
DAMAGES = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "garbage": lambda content: b"not a cache file" * 50,
}


@pytest.fixture
def run(tmp_path):
    """Runs a package of two kernels in a new process."""
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "__init__.py").write_text(KERNELS, encoding="utf-8")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", "import own"]
    return lambda: subprocess.check_output(command, env=environment, cwd=tmp_path).split()


def test_a_kernel_is_loaded_from_the_cache_until_a_module_beside_it_changes(run, tmp_path):
    assert [run(), run()] == [COMPILED, LOADED]
    (tmp_path / "own" / "callee.py").write_text("changed = True", encoding="utf-8")
    assert run() == COMPILED


def test_a_nested_kernel_is_named_after_the_subpackage_around_it_too(tmp_path):
    inner = tmp_path / "top" / "outer" / "inner"
    inner.mkdir(parents=True)
    for folder in inner, inner.parent, inner.parent.parent:
        (folder / "__init__.py").touch()

    def digest_after_editing(folder):
        (folder / "callee.py").write_text("changed = True", encoding="utf-8")
        _source_digest.cache_clear()
        return _source_digest(inner)

    first = digest_after_editing(inner)
    assert digest_after_editing(inner.parent.parent) == first != digest_after_editing(inner.parent)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_compiled_again_and_replaced(run, tmp_path, suffix):
    run()
    for name, damage in DAMAGES.items():
        files = list(tmp_path.glob(f"cache/**/*.{suffix}"))
        assert len(files) == 2
        for file in files:
            file.write_bytes(damage(file.read_bytes()))
        assert run() == COMPILED, name
    assert run() == LOADED


def test_a_mistake_in_a_kernel_is_still_raised():
    @kernel
    def mistaken(values):
        return values.no_such_attribute

    with pytest.raises(TypingError, match="no_such_attribute"):
        mistaken(np.zeros(1))
