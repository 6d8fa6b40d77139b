"""Write VERSION.zip here: run folders and studies, finished and killed, as the installed release leaves them.

Run it once with each release, and commit the archive under the next version. It is never written again.
The killed searches use `pso` without warm starts, whose points are the same on every processor.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

COMBINE = "combine data.csv --opt pso --model bp --no-warm-start --budget 16 --effort quick --ensemble 1"
COMPARE = "compare data.csv --opt pso --budget 3 --runs 2 --effort quick --model"
BENCH = "bench --functions sphere --no-shift --dim 2 --budget 30 --runs 2 --opt"
CASES = {  # the command, and how many evaluations or runs it stores before it is killed
    "run-finished": (COMBINE, 0),
    "run-killed": (COMBINE, 9),
    "compare-finished": (f"{COMPARE} bp,dbn,wnn,ridge,svr,forest,gbdt,auto", 0),
    "compare-killed": (f"{COMPARE} bp", 4),
    "run-auto": ("combine data.csv --budget 8 --effort quick", 0),
    "compare-repeats": (f"{COMPARE.replace('data.csv', 'repeats.csv')} bp", 0),
    "compare-repeats-killed": (f"{COMPARE.replace('data.csv', 'repeats.csv')} bp", 4),
    "compare-binary": (f"{COMPARE.replace('data.csv', 'binary.csv')} ridge", 0),
    "bench-finished": (f"{BENCH} woa,nrbo,dbo,idbo,ga,ga-sa,tpe,cmaes,lshade,pso,hybrid", 0),
    "bench-tuned": (f"{BENCH} woa --tune 5", 0),
    "bench-killed": (f"{BENCH} woa", 3),
}
KEPT = "*.csv", "*.json", "*.hybridopt", "study.db*", "journal.sqlite*"  # nothing reads the reports back


def run_until(left, arguments):
    from hybridopt.cli import main
    from hybridopt.search.journal import Journal
    from hybridopt.studies.storage import RunStore

    def counted(store):
        def store_or_die(*given):
            nonlocal left
            store(*given)
            if not (left := left - 1):
                os._exit(0)

        return store_or_die

    Journal.append, RunStore.add = counted(Journal.append), counted(RunStore.add)
    main(arguments)


def record(folder):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(0, 99, 40) / 4, "b": rng.integers(0, 99, 40)})
    data["kind"] = rng.choice(["wet", "干"], 40)
    data["y"] = data["a"] * 2 + data["b"] // 10 + 5 * (data["kind"] == "wet")
    data.to_csv(folder / "data.csv", index=False)
    repeats = pd.concat([data, data.assign(y=data["y"] + rng.integers(1, 5, 40))])
    repeats.to_csv(folder / "repeats.csv", index=False)
    data.assign(y=(data["y"] > 30).astype(int)).to_csv(folder / "binary.csv", index=False)
    # An empty cell, and a value far outside the training range.
    odd = data[:2].assign(a=[np.nan, -200])
    pd.concat([data, odd]).to_csv(folder / "new.csv", index=False)
    (folder / "cases.json").write_text(json.dumps(CASES, indent=1), encoding="utf-8")
    for name, (command, stored) in CASES.items():
        arguments = [*command.split(), "--jobs", "1", "--out", name]
        subprocess.run([sys.executable, __file__, str(stored), *arguments], cwd=folder, check=True)
    predict = ["predict", "run-auto", "new.csv", "--out", "predicted.csv"]
    subprocess.run([sys.executable, __file__, "0", *predict], cwd=folder, check=True)
    path = Path(__file__).with_name(f"{version('hybridopt-toolkit')}.zip")
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(file for pattern in KEPT for file in folder.rglob(pattern)):
            archive.write(file, file.relative_to(folder))


if __name__ == "__main__":
    if sys.argv[1:]:
        run_until(int(sys.argv[1]), sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            record(Path(scratch))
