import os
import subprocess
import sys
from pathlib import Path

import pytest

# The kernels take their width from numba's settings on import. LLVM splits vectors that are too wide.
RUN = """
import sys, numba, pytest
width, features, *arguments = sys.argv[1:]
numba.core.registry.cpu_target.target_context  # settles the processor that is compiled for
actual, numba.config.CPU_FEATURES = numba.config.CPU_FEATURES, features
from hybridopt.nets.lanes import VECTOR_BYTES
numba.config.CPU_FEATURES = actual
assert VECTOR_BYTES == int(width), VECTOR_BYTES
sys.exit(pytest.main(arguments))
"""
PLAINEST = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}


@pytest.mark.parametrize(("width", "features", "target"), [("16", "", PLAINEST), ("64", "+avx512f", {})])
def test_the_kernels_are_right_at_other_vector_widths(tmp_path, width, features, target):
    files = [Path(__file__).with_name(f"test_{name}.py") for name in ("passes", "steps", "weighting")]
    command = [sys.executable, "-c", RUN, width, features, "-q", "-p", "no:cacheprovider", *files]
    alone = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(command, env=os.environ | alone | target, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
