"""How near `design` lands to known constrained optima, on models trained from 400 random samples.

python tests/benchmarks/design.py
"""

import numpy as np
import pandas as pd

import hybridopt


def bowl(a, b, c, d, e):
    return sum((x - 0.7) ** 2 for x in (a, b, c, d, e))


def friedman(a, b, c, d, e):
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


# function, goal, constraints, the true optimum, and the function's range on the unit cube
CASES = [
    (bowl, "minimize", "a + b + c + d + e <= 2", 0.45, 2.45),
    (bowl, "minimize", "a + b + c = 1", 3 * (0.7 - 1 / 3) ** 2, 2.45),
    (friedman, "maximize", ["d + e <= 1.2", "c >= 0.2", "c <= 0.9"], 24.2, 30),
]


def main():
    inputs = pd.DataFrame(np.random.default_rng(0).random((400, 5)), columns=list("abcde"))
    models = {
        function: hybridopt.combine(inputs.assign(y=function(**inputs)), effort="quick", jobs=1).model
        for function in (bowl, friedman)
    }
    for function, goal, where, optimum, span in CASES:
        found = [
            hybridopt.design(models[function], where=where, seed=seed, **{goal: "y"}) for seed in range(3)
        ]
        gaps = [f"{abs(function(**each.best.inputs) - optimum) / span:.2%}" for each in found]
        print(f"{function.__name__}, {where}: {', '.join(gaps)} of the range", flush=True)


if __name__ == "__main__":
    main()
