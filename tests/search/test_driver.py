from threading import Event

import numpy as np
import pytest

from hybridopt import Problem, SearchError, get_optimizer
from hybridopt.search.driver import Control, run_search


def search_stopped_after(evaluations):
    stop = Event()

    def evaluate(points):
        stop.set()
        return points[:evaluations, 0].copy()

    problem = Problem(np.zeros(1), np.ones(1), budget=100)
    return run_search(
        get_optimizer("random"), problem, evaluate, np.random.default_rng(0), Control(stop=stop)
    )


def test_a_stop_keeps_the_finished_part_of_a_batch():
    result = search_stopped_after(3)
    assert (len(result.costs), result.stop_reason) == (3, "stopped")
    assert result.cost == result.point[0] == result.costs.min()


def test_a_stop_before_any_evaluation_says_so():
    with pytest.raises(SearchError, match=r"before its first evaluation \(stopped\)"):
        search_stopped_after(0)
