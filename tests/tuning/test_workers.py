import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from hybridopt.search.seeds import stream
from hybridopt.search.workers import Workers


def test_results_keep_their_order_when_the_first_task_ends_last():
    second_ended = threading.Event()

    def dataset(number):
        assert number or second_ended.wait(120)
        second_ended.set()
        return number

    with Workers(2) as workers:
        assert workers.map(dataset, range(4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_error_reaches_the_caller(jobs):
    with pytest.raises(ZeroDivisionError), Workers(jobs) as workers:
        workers.map(lambda number: 1 / number, range(3))


def test_blas_has_one_thread_until_the_last_of_overlapping_pools_closes():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with Workers(1):  # loads SciPy's BLAS
        pass
    with threadpool_limits(2, user_api="blas"):
        before = threads()
        first, second = Workers(1).__enter__(), Workers(1).__enter__()
        first.__exit__()
        during = threads()
        second.__exit__()
        assert during <= {1} and threads() == before


def test_a_stream_depends_on_its_seed_purpose_and_numbers_alone():
    keys = [(0, "fit", 1), (1, "fit", 1), (0, "folds", 1), (0, "fit", 2), (0, "fit", 1, 0)]
    draws = [stream(*key).random() for key in keys]
    assert len(set(draws)) == len(keys) and draws == [stream(*key).random() for key in keys]
