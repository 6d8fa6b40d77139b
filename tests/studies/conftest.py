import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def curved():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-2, 2, (60, 2)), columns=["a", "b"])
    return frame.assign(y=np.sin(2 * frame["a"]) + frame["b"] ** 2 + rng.normal(0, 0.05, 60))


@pytest.fixture(scope="session")
def quick():
    """Keywords under which a run takes a few milliseconds."""
    settings = {"model.hidden": "4", "model.trainer": "adam", "model.epochs": 10}
    return {"search": "weights", "budget": 12, "effort": "quick", "jobs": 1, "settings": settings}


@pytest.fixture(scope="session")
def findings():
    """All that must not depend on workers, interruptions or the clock."""

    def extract(summary):
        results = [{**result, "seconds": None} for result in summary["results"]]
        return results, summary["contrasts"], summary["tuning"], summary["verdict"]

    return extract
