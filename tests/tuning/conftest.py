import numpy as np
import pandas as pd
import pytest

import hybridopt


@pytest.fixture(scope="session")
def make_table():
    def make(rows=80, seed=0):
        rng = np.random.default_rng(seed)
        a, b, c = rng.uniform(-2, 2, (3, rows))
        return pd.DataFrame({"a": a, "b": b, "c": c, "y": 10 + a * b + np.sin(c) + rng.normal(0, 0.05, rows)})

    return make


@pytest.fixture
def table(make_table):
    return make_table()


@pytest.fixture(scope="session")
def tune():
    """`combine`, at a size that takes a fraction of a second."""

    def run(data, optimizer="woa", model="bp", **options):
        small = {"budget": 6, "effort": "quick", "jobs": 1}
        if model in ("bp", "dbn", "wnn"):
            small["settings"] = {"model.epochs": 40}
        return hybridopt.combine(data, optimizer, model, **small | options)

    return run


@pytest.fixture(scope="session")
def weights_of():
    def arrays(run):
        parts = [part for member in run.model.members for part in (member.predictor, member.pipeline)]
        stored = [array.tobytes() for part in parts for array in part.arrays().values()]
        return [
            *stored,
            [member.weight for member in run.model.members],
            run.model.calibration.scores.tolist(),
        ]

    return arrays
