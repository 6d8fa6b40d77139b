"""Default runs against each table's best peer: python tests/benchmarks/classes.py FOLDER PEERS.csv [NAME...]

FOLDER holds NAME.csv with a column `class`. PEERS.csv has the columns dataset, peer, split, error and brier.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import hybridopt
from hybridopt.tables.io.read import read_table


def scores_on(table, split):
    order = np.random.RandomState(0).permutation(len(table))
    order = order[table["class"].astype(str).to_numpy()[order].argsort(kind="stable")]
    tested, began = np.isin(np.arange(len(table)), order[split::3]), time.process_time()
    run = hybridopt.combine(table[~tested], task="classification", test_size=0, jobs=1)
    own = run.model.predictions(read_table(table[tested])).metrics["class"]
    found = {"error": 1 - own["accuracy"], "brier": own["brier"], "coverage": own["coverage"]}
    return found | {"rows": tested.sum(), "cpu": time.process_time() - began}


if __name__ == "__main__":
    folder, peers, *names = sys.argv[1:]
    best = pd.read_csv(peers).groupby(["dataset", "peer"])[["error", "brier"]].mean().groupby("dataset").min()
    ours = {}
    for name in names or best.index:
        table = pd.read_csv(Path(folder, f"{name}.csv"))
        ours[name] = pd.DataFrame(scores_on(table, split) for split in range(3)).mean()
        print(name, ours[name].round(4).to_dict(), "best peer", best.loc[name].round(4).to_dict(), flush=True)
    found = pd.DataFrame(ours).T
    print("Over the best peer:", np.exp(np.log(found[list(best)] / best).mean()).round(3).to_dict())
    print(f"Coverage: {np.average(found['coverage'], weights=found['rows']):.1%}")
