"""How quickly the commands start, and how long a run's results take to write. Medians of 5 processes.

python tests/benchmarks/commands.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

# The time includes importing matplotlib, as a user's run does.
WRITING = """
import time, hybridopt
run = hybridopt.combine(None, "nrbo", "dbn", budget=4, effort="quick", ensemble=1)
began = time.perf_counter()
hybridopt.write_run(run)
print(time.perf_counter() - began)
"""


def python(folder, *words):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began, done.stdout


def main():
    with tempfile.TemporaryDirectory() as folder:
        lines = (files("hybridopt") / "data" / "concrete.csv").read_bytes().splitlines(keepends=True)
        Path(folder, "small.csv").write_bytes(b"".join(lines[:21]))
        python(folder, "-m", "hybridopt", "combine", "--model", "dbn", "--budget", "20", "--out", "run")
        for command in "--help", "list", "predict run small.csv --overwrite":
            seconds = [python(folder, "-m", "hybridopt", *command.split())[0] for _ in range(5)]
            print(f"{command:36} {statistics.median(seconds):.2f} s", flush=True)
        seconds = [float(python(folder, "-c", WRITING)[1]) for _ in range(5)]
        print(f"{'writing the results':36} {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
