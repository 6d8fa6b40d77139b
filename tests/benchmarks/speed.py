"""Every speed benchmark that needs no data folder, one after another: python tests/benchmarks/speed.py"""

import subprocess
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        scripts = (
            ["fits"],
            ["searches"],
            ["optimizers"],
            ["commands"],
            ["scaling"],
            ["reading", scratch],
            ["gui"],
        )
        failures = 0
        for name, *arguments in scripts:
            print(f"\n## {name}", flush=True)
            failures += bool(
                subprocess.call([sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments])
            )
    sys.exit(failures)
