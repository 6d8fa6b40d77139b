"""Time per evaluation of every installed optimizer, of some beside their peers, and of weight scoring.

The peers get an environment of their own, because mealpy needs an older NumPy. The first run makes it with
pip. pygmo has wheels for Linux only.
The objective is the sphere, as a batch where a library takes one; pygmo gets its own C++ Rosenbrock
function, so that it never calls Python. A weight vector's score is the MSE of an 8-10-1 tanh network.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from functools import partial

from harness import heading, peer_python, row

DIMENSION, POPULATION, ITERATIONS, REACH = 30, 30, 500, 100.0
PEERS = ["mealpy==3.0.3", "pygmo==2.20.0", "pymoo==0.6.2"]
TARGETS = [  # ours, the yardstick, and the largest allowed ratio of their times
    ("woa", "mealpy WOA", 1 / 40),
    ("woa", "pygmo GWO", 1 / 2),
    ("dbo", "woa", 3),
    ("idbo", "woa", 3),
    ("ga", "woa", 3),
    ("nrbo", "pymoo NRBO", 1 / 20),
    ("weights", "NumPy loop", 1 / 5),
]
VARIABLES, BUDGET, SMALLER_BUDGETS = (4, 30, 200), 1500, {"tpe": 100}  # of the table of all optimizers
ROWS, SIZES = 824, (8, 10, 1)  # the training rows and inputs of the bundled example


def sphere(x):
    return (x * x).sum(axis=-1)


def microseconds(run, repeats):
    """The median time per evaluation, after one run to warm up. `run(seed)` returns its evaluations."""
    times = []
    for seed in range(repeats + 1):
        started = time.perf_counter()
        evaluations = run(seed)
        times.append((time.perf_counter() - started) / evaluations * 1e6)
    return statistics.median(times[1:])


def time_ours():
    from hybridopt import minimize

    def run(name, seed):
        bounds, budget = [(-REACH, REACH)] * DIMENSION, POPULATION * ITERATIONS
        return minimize(
            sphere, bounds, name, budget=budget, population=POPULATION, seed=seed, vectorized=True
        ).nfev

    return {
        name: microseconds(partial(run, name), 15) for name in ("woa", "dbo", "idbo", "ga", "ga-sa", "nrbo")
    }


def show_every_optimizer():
    from hybridopt import minimize
    from hybridopt.registry import installed

    def run(name, variables, seed):
        bounds, budget = [(-REACH, REACH)] * variables, SMALLER_BUDGETS.get(name, BUDGET)
        return minimize(sphere, bounds, name, budget=budget, seed=seed, vectorized=True).nfev

    heading("Microseconds per evaluation", *(f"{variables} variables" for variables in VARIABLES))
    for name in (plugin.name for plugin in installed().plugins("optimizer")):
        row(f"`{name}`", *(f"{microseconds(partial(run, name, n), 3):,.1f}" for n in VARIABLES))
    print()


def time_weight_scoring():
    """A weight search scores in single precision, so the loop is timed in that too."""
    import numpy as np

    from hybridopt.metrics import cost
    from hybridopt.nets import Architecture, predict_population

    rng, network, (inputs, units, _) = np.random.default_rng(0), Architecture(SIZES), SIZES
    X, y = rng.uniform(-1, 1, (ROWS, inputs)), rng.uniform(-1, 1, (ROWS, 1))
    vectors = rng.uniform(-1, 1, (POPULATION, network.weight_count))

    def compiled():
        return cost("mse", y, predict_population(network, vectors.astype(np.float32), X))

    def loop(X, y):
        costs, end = [], inputs * units
        for v in vectors.astype(X.dtype):
            hidden = np.tanh(X @ v[:end].reshape(inputs, units) + v[end : end + units])
            errors = hidden @ v[end + units : -1] + v[-1] - y
            costs.append(errors @ errors / ROWS)
        return costs

    scorers = {
        "weights": compiled,
        "NumPy loop": partial(loop, X, y[:, 0]),
        "float32 loop": partial(loop, X.astype(np.float32), y[:, 0].astype(np.float32)),
    }
    for score in scorers.values():
        np.testing.assert_allclose(score(), compiled(), rtol=1e-4)
    return {name: microseconds(lambda _, f=score: len(f()), 300) for name, score in scorers.items()}


def time_peers():
    import pygmo
    from mealpy import WOA, FloatVar
    from pymoo.algorithms.soo.nonconvex.nrbo import NRBO
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    def mealpy_woa(seed):
        bounds = FloatVar(lb=[-REACH] * DIMENSION, ub=[REACH] * DIMENSION)
        problem = {"obj_func": sphere, "bounds": bounds, "minmax": "min", "log_to": None}
        WOA.OriginalWOA(epoch=ITERATIONS, pop_size=POPULATION).solve(problem, seed=seed)
        return POPULATION * (ITERATIONS + 1)

    def pygmo_gwo(seed):
        population = pygmo.population(pygmo.rosenbrock(DIMENSION), POPULATION, seed=seed)
        return pygmo.algorithm(pygmo.gwo(ITERATIONS, seed)).evolve(population).problem.get_fevals()

    class Sphere(Problem):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"] = sphere(x)

    def pymoo_nrbo(seed):
        problem = Sphere(n_var=DIMENSION, xl=-REACH, xu=REACH)
        algorithm = NRBO(pop_size=POPULATION, max_iteration=ITERATIONS)
        return minimize(problem, algorithm, ("n_gen", ITERATIONS), seed=seed).algorithm.evaluator.n_eval

    runs = {"mealpy WOA": mealpy_woa, "pygmo GWO": pygmo_gwo, "pymoo NRBO": pymoo_nrbo}
    return {name: microseconds(run, 3) for name, run in runs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--no-peers", action="store_true", help="only the table of every optimizer")
    arguments = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    if arguments.as_peer:
        print(json.dumps(time_peers()))
        return 0

    show_every_optimizer()
    if arguments.no_peers:
        return 0
    answer = subprocess.check_output([peer_python("optimizers", *PEERS), __file__, "--as-peer"])
    times = time_ours() | time_weight_scoring() | json.loads(answer.splitlines()[-1])
    for name, value in times.items():
        print(f"{name:12}{value:8.2f} microseconds per evaluation")
    missed = False
    for ours, yardstick, limit in TARGETS:
        ratio = times[ours] / times[yardstick]
        missed |= ratio > limit
        print(
            f"{ours} / {yardstick} = {ratio:.4f}, at most {limit:.4f}: {'MISSED' if ratio > limit else 'met'}"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
