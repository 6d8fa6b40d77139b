from itertools import combinations, permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from hybridopt.studies import statistics


def test_corrected_t_test_worked_by_hand():
    # Differences 1, 2, 3, 6: mean 3, variance 14/3; the error is √((1/4 + 1/4) x 14/3) = 1.527525.
    found = statistics.corrected_t_test(np.array([2.0, 4, 6, 10]), np.array([1.0, 2, 3, 4]), 0.25)
    assert found.effect == 3
    assert (found.low, found.high) == pytest.approx((3 - 3.182446 * 1.527525, 3 + 3.182446 * 1.527525))
    angle = np.arctan(3 / 1.527525 / np.sqrt(3))  # Student's t has a closed form at 3 degrees of freedom
    assert found.p == pytest.approx(1 - 2 / np.pi * (angle + np.sin(angle) * np.cos(angle)))


def test_without_overlap_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 9))
    assert statistics.corrected_t_test(a, b, 0).p == pytest.approx(stats.ttest_rel(a, b).pvalue)


def test_on_one_split_seeds_that_agree_leave_the_t_test_over_the_test_rows():
    losses = np.random.default_rng(3).normal(0.3, 1, 8)  # for a mean, the jackknife is the usual error
    run = [losses.mean(), *(np.delete(losses, part).mean() for part in range(8))]
    found = statistics.one_split_test(np.array([run] * 5), np.zeros((5, 9)))
    assert found.p == pytest.approx(stats.ttest_1samp(losses, 0).pvalue)


def test_on_one_split_rows_that_agree_leave_the_t_test_over_the_seeds():
    scores = np.random.default_rng(4).normal(0.3, 1, 6)
    found = statistics.one_split_test(np.tile(scores[:, None], 9), np.zeros((6, 9)))
    assert found.p == pytest.approx(stats.ttest_1samp(scores, 0).pvalue)


def test_equal_scores_are_no_difference():
    a = np.array([1.0, 2, 3, 4, 5, 6])
    assert statistics.corrected_t_test(a, a * (1 + 1e-15), 0.25).p == 1
    assert statistics.rank_sum_test(np.ones(5), np.ones(5)).p == 1
    assert statistics.signed_rank_test(np.zeros(7)).p == 1
    assert statistics.friedman_test(np.ones((4, 3))) == 1


def test_one_run_gives_no_p_value():
    assert statistics.corrected_t_test(np.ones(1), np.zeros(1), 0.25).p is None
    assert statistics.rank_sum_test(np.ones(1), np.zeros(1)).p is None


def test_the_correction_holds_the_level_where_the_plain_test_does_not():
    """Two equally good predictors whose losses differ by noise on each row, on overlapping test sets."""
    rng, plain, corrected = np.random.default_rng(1), [], []
    for _ in range(400):
        per_row = rng.normal(size=100)
        differences = np.array([rng.choice(per_row, 20, replace=False).mean() for _ in range(10)])
        plain.append(statistics.corrected_t_test(differences, np.zeros(10), 0).p < 0.05)
        corrected.append(statistics.corrected_t_test(differences, np.zeros(10), 0.25).p < 0.05)
    assert np.mean(corrected) < 0.075
    assert np.mean(plain) > 0.2


def test_rank_intervals_match_the_tables():
    # The 5% critical values are U = 23 for 10 against 10, and T = 8 for 10 pairs.
    a, b = np.random.default_rng(2).normal(size=(2, 10))
    gaps = sorted(x - y for x in a for y in b)
    found = statistics.rank_sum_test(a, b)
    assert (found.low, found.high) == (gaps[23], gaps[-24])
    averages = sorted((a[i] + a[j]) / 2 for i in range(10) for j in range(i, 10))
    found = statistics.signed_rank_test(a)
    assert averages[7] <= found.low <= averages[8] and averages[-9] <= found.high <= averages[-8]
    assert statistics.signed_rank_test(np.arange(1.0, 7)).p == pytest.approx(2 / 64)


def test_among_many_ties_the_direction_is_the_rank_tests_own():
    differences = np.array([0.0] * 20 + [-1, -2, -3, -4, -5, -6, -7])
    found, reversed_ = statistics.signed_rank_test(differences), statistics.signed_rank_test(-differences)
    assert found.effect == 0 and found.p < 0.05 and found.favours_a and not reversed_.favours_a


def test_holm_worked_by_hand():
    assert statistics.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert statistics.holm([0.02, None]) == [0.04, None]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_lies_between_the_raw_value_and_bonferroni(raw):
    for before, after in zip(raw, statistics.holm(raw), strict=True):
        assert before <= after <= min(1, before * len(raw))


def test_rank_tests_with_ties_worked_by_hand():
    # Of the 20 ways to split six runs, two are this clear. The normal approximation gives 0.047.
    assert statistics.rank_sum_test(np.zeros(3), np.ones(3)).p == pytest.approx(2 / 20)
    # Four misses in ten runs all fall to one side in 2 x 5 of their 210 placings.
    assert statistics.rank_sum_test(np.zeros(5), np.array([0.0, 1, 1, 1, 1])).p == pytest.approx(10 / 210)
    assert statistics.signed_rank_test(np.array([0.0, 0, *[1] * 14])).p == pytest.approx(2 / 2**14)


def values(least, most):
    return st.lists(st.integers(-3, 3), min_size=least, max_size=most).map(lambda own: np.array(own, float))


@settings(derandomize=True, deadline=None)
@given(values(2, 6), values(2, 6))
def test_the_rank_sum_test_equals_a_count_of_every_split(a, b):
    def wins(chosen):
        return np.sign(np.subtract.outer(pooled[list(chosen)], np.delete(pooled, chosen))).sum()

    pooled = np.concatenate([a, b])
    null, seen = np.array(list(map(wins, combinations(range(len(pooled)), len(a))))), wins(range(len(a)))
    expected = min(1, 2 * np.mean(null <= seen), 2 * np.mean(null >= seen))
    assert statistics.rank_sum_test(a, b).p == pytest.approx(expected)


@settings(derandomize=True, deadline=None)
@given(values(1, 10))
def test_the_signed_rank_test_equals_a_count_of_every_choice_of_signs(differences):
    untied = differences[differences != 0]
    ranks = stats.rankdata(abs(untied))
    null = np.array(list(product((-1, 1), repeat=len(untied)))) @ ranks
    expected = np.mean(abs(null) >= abs(np.sign(untied) @ ranks))
    assert statistics.signed_rank_test(differences).p == pytest.approx(expected)


def test_with_ties_the_rank_sum_test_is_scipys_full_permutation_test():
    a, b = np.array([0.0, 0, 0, 0, 1, 2, 2]), np.array([0.0, 1, 2, 2, 3, 5, 5])
    expected = stats.mannwhitneyu(a, b, method=stats.PermutationMethod(n_resamples=np.inf)).pvalue
    assert statistics.rank_sum_test(a, b).p == pytest.approx(expected)


@pytest.mark.parametrize(("count", "method"), [(10, "exact"), (50, "exact"), (51, "asymptotic")])
def test_without_ties_the_rank_tests_are_scipys(count, method):
    a, b = np.random.default_rng(6).normal([[0], [0.7]], size=(2, count))
    assert statistics.rank_sum_test(a, b).p == pytest.approx(stats.mannwhitneyu(a, b, method=method).pvalue)
    assert statistics.signed_rank_test(b).p == pytest.approx(stats.wilcoxon(b, method=method).pvalue)


def test_friedman_on_few_rows_equals_a_count_of_every_order():
    table = np.array([[1.0, 2, 3], [1, 1, 2], [2, 1, 3], [5, 6, 7]])
    null = stats.friedmanchisquare(*np.array(list(product(*map(permutations, table)))).T).statistic
    expected = np.mean(null >= stats.friedmanchisquare(*table.T).statistic - 1e-9)
    assert statistics.friedman_test(table) == pytest.approx(expected)
    assert statistics.friedman_test(np.vstack([table, np.ones((20, 3))])) == pytest.approx(expected)


def test_friedman_by_drawn_orders_repeats_and_is_near_the_exact_value():
    table = np.tile([1.0, 2, 3, 4, 5], (2, 1))  # the second row has 120 orders
    assert statistics.friedman_test(table) == statistics.friedman_test(table)
    assert statistics.friedman_test(table) == pytest.approx(1 / 120, abs=0.003)


def test_friedman_and_the_critical_difference_match_known_values():
    assert statistics.friedman_test(np.tile([1.0, 2, 3], (5, 1))) == pytest.approx(1 / 6**4)
    always_in_order = np.tile([1.0, 2, 3], (16, 1))  # χ² = 32 on 2 degrees of freedom
    assert statistics.friedman_test(always_in_order) == pytest.approx(np.exp(-16))
    assert statistics.critical_difference(4, 14) == pytest.approx(2.569 * np.sqrt(20 / 84), abs=1e-3)
