import numpy as np
import scipy.linalg  # noqa: F401  so that its BLAS is among those limited below
from threadpoolctl import threadpool_info, threadpool_limits

from hybridopt import single_threaded
from hybridopt.search.workers import Workers


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_pool_that_opens_during_a_search_step_keeps_its_one_thread_and_gives_the_rest_back():
    pool = Workers(1)

    def search():
        pool.__enter__()  # as another thread might, at this moment
        yield np.zeros((1, 1))

    with threadpool_limits(2, user_api="blas"):
        before = threads()
        next(single_threaded(search()))
        during = threads()
        pool.__exit__()
        assert during <= {1} and threads() == before
