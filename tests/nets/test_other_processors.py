import os
import subprocess
import sys
from pathlib import Path

RUN = """
import sys, pytest
from hybridopt.nets.simd import VECTOR_BYTES
assert VECTOR_BYTES == 16, VECTOR_BYTES
sys.exit(pytest.main(sys.argv[1:]))
"""


def test_the_kernels_are_right_on_the_plainest_processor():
    """The vector width and the tiles follow numba's target, and any machine can run the generic one."""
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    files = [
        Path(__file__).with_name(name) for name in ("test_cholesky.py", "test_passes.py", "test_steps.py")
    ]
    command = [sys.executable, "-c", RUN, "-q", "-p", "no:cacheprovider", *files]
    result = subprocess.run(command, env=os.environ | target, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
