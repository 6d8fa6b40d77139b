import os
import subprocess
import sys

KERNEL = """
import numpy as np
from hybridopt.compiling import kernel

@kernel
def doubled(values):
    return 2 * values

print(doubled(np.arange(3.0)).sum(), len(doubled.stats.cache_hits))
"""


def test_a_second_process_loads_a_kernel_from_the_cache(tmp_path):
    """The cache leans on numba's internals, so this is what notices a change in them."""
    (script := tmp_path / "script.py").write_text(KERNEL, encoding="utf-8")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    printed = [subprocess.check_output([sys.executable, script], env=environment).split() for _ in range(2)]
    assert printed == [[b"6.0", b"0"], [b"6.0", b"1"]]
