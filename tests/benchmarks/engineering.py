"""Three constrained design problems: how far each optimizer ends from the best known feasible value."""

import argparse

import numpy as np

from hybridopt import Integer, minimize

WITHIN = 1e-3


def spring(x):
    """The weight of a tension spring, by wire diameter, coil diameter and number of coils."""
    d, D, N = x
    limits = [
        1 - D**3 * N / (71785 * d**4),
        (4 * D**2 - d * D) / (12566 * (D * d**3 - d**4)) + 1 / (5108 * d**2) - 1,
        1 - 140.45 * d / (D**2 * N),
        (D + d) / 1.5 - 1,
    ]
    return (N + 2) * D * d**2, limits


def vessel(x):
    """The cost of a pressure vessel, by the thickness of shell and head, radius and length."""
    shell, head, R, L = x
    cost = 0.6224 * shell * R * L + 1.7781 * head * R**2 + 3.1661 * shell**2 * L + 19.84 * shell**2 * R
    return cost, [0.0193 * R - shell, 0.00954 * R - head, 1296000 - np.pi * R**2 * (L + 4 / 3 * R)]


def stepped_vessel(x):
    """The same, with plates in sixteenths of an inch."""
    return vessel([x[0] / 16, x[1] / 16, x[2], x[3]])


def beam(x):
    """The cost of a welded beam, by the weld's thickness and length and the bar's height and width."""
    h, weld, t, b = x
    P, L, E, G = 6000, 14, 30e6, 12e6
    R = np.sqrt(weld**2 / 4 + (h + t) ** 2 / 4)
    J = 2 * np.sqrt(2) * h * weld * (weld**2 / 12 + (h + t) ** 2 / 4)
    direct, torsion = P / (np.sqrt(2) * h * weld), P * (L + weld / 2) * R / J
    limits = [
        np.sqrt(direct**2 + direct * torsion * weld / R + torsion**2) - 13600,
        6 * P * L / (b * t**2) - 30000,
        h - b,
        0.10471 * h**2 + 0.04811 * t * b * (L + weld) - 5,
        0.125 - h,
        4 * P * L**3 / (E * t**3 * b) - 0.25,
        P - 4.013 * E * t * b**3 / 6 / L**2 * (1 - t / (2 * L) * np.sqrt(E / (4 * G))),
    ]
    return 1.10471 * h**2 * weld + 0.04811 * t * b * (L + weld), limits


PROBLEMS = {  # the function, its bounds and the best known feasible value
    "spring": (spring, [(0.05, 2), (0.25, 1.3), (2, 15)], 0.012665233),
    "vessel": (vessel, [(0, 99), (0, 99), (10, 200), (10, 200)], 5885.3328),
    "stepped vessel": (stepped_vessel, [Integer(1, 99), Integer(1, 99), (10, 200), (10, 200)], 6059.7143),
    "welded beam": (beam, [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)], 1.7248523),
}


def excess(name, optimizer, budget, seed):
    """The share by which one run's result is above the best known value."""
    problem, bounds, best = PROBLEMS[name]
    result = minimize(
        lambda x: problem(x.T.astype(float))[0],
        bounds,
        optimizer,
        constraints=[lambda x: np.transpose(problem(x.T.astype(float))[1])],
        budget=budget,
        seed=seed,
        vectorized=True,
    )
    return result.fun / best - 1 if result.feasible else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opt", default="hybrid,cmaes,lshade,pso")
    parser.add_argument("--budget", type=int, default=20_000)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=2000, help="of the first run")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.runs)
    for optimizer in options.opt.split(","):
        for name in PROBLEMS:
            runs = np.array([excess(name, optimizer, options.budget, seed) for seed in seeds])
            hits = f"{(runs <= WITHIN).sum()} of {len(runs)} within {WITHIN:.1%}"
            print(f"{optimizer:8} {name:15} {hits}, worst {runs.max():.4%} above", flush=True)


if __name__ == "__main__":
    main()
