"""How quickly the commands start, and how long a run's results take to write.

python tests/benchmarks/commands.py [ROUNDS] [RUN]

Each time is the median of new processes. RUN is the folder of a default run on the example, if one exists.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from harness import heading, row, timed

COMMANDS = "--help", "list", "combine --help", "predict run small.csv --overwrite"
# The time includes importing matplotlib, as a user's run does.
WRITING = """
import sys, time, numpy as np, hybridopt
table = np.random.default_rng(0).random((int(sys.argv[1]), 9))
table[:, -1] += table.sum(axis=1)
run = hybridopt.combine(table, "random", "ridge", budget=2, ensemble=1)
began = time.perf_counter()
hybridopt.write_run(run)
print(time.perf_counter() - began)
"""


def main(rounds="3", run=None):
    with tempfile.TemporaryDirectory() as folder:

        def python(*words):
            return subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)

        def command(line):
            return timed(lambda: python("-m", "hybridopt", *line.split()))[0]

        def median(measure, *given):
            return f"{statistics.median(measure(*given) for _ in range(int(rounds))):.2f}"

        lines = (files("hybridopt") / "data" / "concrete.csv").read_bytes().splitlines(keepends=True)
        Path(folder, "small.csv").write_bytes(b"".join(lines[:21]))
        if run:
            shutil.copytree(run, Path(folder, "run"))
        else:
            command("combine --out run")
        heading("Work", "Seconds")
        for line in COMMANDS:
            row(f"`{line}`", median(command, line))
        for count in 1000, 45_000, 450_000:
            seconds = median(lambda rows: float(python("-c", WRITING, str(rows)).stdout), count)
            row(f"`write_run`, {count:,} rows", seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
