"""Small tables and useless inputs, with default settings; and the speed of a Gaussian process.

    python tests/benchmarks/small_tables.py small DATA_FOLDER --peers small_peers.csv
    python tests/benchmarks/small_tables.py useless DATA_FOLDER
    python tests/benchmarks/small_tables.py gp

NAME@N trains on N random rows of DATA_FOLDER/NAME.csv and tests on up to 400 others, and +40 adds that many
shuffled copies of its inputs. A plain name is in DATA_FOLDER/small, and a third of it tests. The file of
peers has the columns dataset, peer, split and rmse.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from harness import heading, median_seconds, row, synthetic, use_cores

SMALL = "servo", "cloud", "bolts", "auto_price", "concrete@60", "energy@60", "yacht@40", "kin8nm@150"
USELESS = "concrete@300", "energy@200", "kin8nm@400"
FRIEDMAN = "friedman@300", "friedman@1000"


def friedman():
    from sklearn.datasets import make_friedman1

    X, y = make_friedman1(1400, 100, noise=1, random_state=0)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def split_of(folder, case, split):
    case, _, useless = case.partition("+")
    name, _, count = case.partition("@")
    if not count:
        frame = pd.read_csv(folder / "small" / f"{name}.csv")
        test = np.random.RandomState(0).permutation(len(frame))[split::3]
        return frame.drop(test), frame.iloc[test]
    frame = friedman() if name == "friedman" else pd.read_csv(folder / f"{name}.csv")
    frame, rng = frame.drop(columns="heating_load", errors="ignore"), np.random.RandomState(7)
    inputs = frame.columns[:-1]
    for place in range(int(useless or 0)):
        frame.insert(
            frame.shape[1] - 1, f"extra_{place}", rng.permutation(frame[inputs[place % len(inputs)]])
        )
    order = np.random.RandomState(split).permutation(len(frame))
    return frame.iloc[order[: int(count)]], frame.iloc[order[int(count) :][:400]]


def measure(folder, case, split):
    import hybridopt

    train, test = split_of(folder, case, split)
    model = hybridopt.combine(train, target=(target := train.columns[-1]), test_size=0, jobs=1).model
    table, actual = model.predict_table(test.drop(columns=target)), test[target]
    rmse = ((table[f"{target}_pred"] - actual) ** 2).mean() ** 0.5
    covered = actual.between(table[f"{target}_low"], table[f"{target}_high"]).mean()
    r2 = 1 - rmse**2 / actual.var(ddof=0)
    return {"case": case, "rmse": rmse, "r2": r2, "coverage": covered, "inputs": len(model.inputs)}


def means(folder, cases):
    jobs = [(case, split) for case in cases for split in range(3)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        results = pool.map(partial(measure, folder), *zip(*jobs, strict=True))
        return pd.DataFrame(results).groupby("case", sort=False).mean()


def gp_speed():
    """Both maximise the marginal likelihood of a Matérn 5/2 kernel with a length scale per input."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct, Matern, WhiteKernel
    from threadpoolctl import threadpool_limits

    from hybridopt_gp.model import GaussianProcess

    use_cores(1)
    heading("Rows", "Ours, s", "scikit-learn, s", "Ratio", "Our log likelihood", "Theirs")
    for rows in 100, 1000:
        (X, y), model = (
            synthetic(rows, 8),
            GaussianProcess(warp=0, prior_width=3, size_width=3, tuning_rows=rows),
        )
        peer = GaussianProcessRegressor(ConstantKernel() * Matern(np.ones(8), nu=2.5) + WhiteKernel(0.1))
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            ours, fitted = median_seconds(partial(model.fit, X, y[:, None], np.random.default_rng(0)), 3)
            theirs, _ = median_seconds(partial(peer.fit, X, y), 3)
            smooth, linear, noise = fitted.variances
            kernel = smooth * Matern(nu=2.5) + linear * DotProduct(0) + 1
            judge = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(fitted.warp(X), y)
        likelihoods = (f"{one.log_marginal_likelihood_value_:.1f}" for one in (judge, peer))
        row(rows, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}", *likelihoods)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=["small", "useless", "gp"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--peers", type=Path)
    given = parser.parse_args()
    if given.suite == "gp":
        return gp_speed()
    cases = SMALL if given.suite == "small" else [*USELESS, *(f"{one}+40" for one in USELESS), *FRIEDMAN]
    table = means(given.folder, cases)
    if given.suite == "useless":
        table["cost"] = table["rmse"] / table["rmse"].rename(lambda case: f"{case}+40")
    if given.peers:
        best = pd.read_csv(given.peers).groupby(["dataset", "peer"])["rmse"].mean().groupby("dataset").min()
        table["ratio"] = table["rmse"] / best
        print(f"Geometric mean of the ratios: {np.exp(np.log(table['ratio']).mean()):.3f}")
    return print(table.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
