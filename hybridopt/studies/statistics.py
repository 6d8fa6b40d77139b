"""The tests and effect sizes of a comparison. Each compares `a` with `b`; a negative effect favours `a`."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy  # its submodules load on first use

from hybridopt.space import Floats

ALPHA = 0.05
# Beyond these many runs or benchmarks, a test uses its large-sample approximation.
_EXACT_UP_TO = 50
_PERMUTED_UP_TO = 15
_LEAST_ROWS = 8  # from which their autocorrelation is estimated


@dataclass(frozen=True)
class Finding:
    """A two-sided p-value, and an effect with its 95% interval. None where the values are too few."""

    effect: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    lean: float = 0  # a rank test's own sign, which ties cannot bring to 0 as they can the effect
    # The p-value of the clearest result possible, given that many more runs or benchmarks. A t-test's is 0.
    least_p: Callable[[int], float] = lambda more: 0.0

    @property
    def favours_a(self) -> bool:
        return (self.lean or self.effect) < 0


def corrected_t_test(a: Floats, b: Floats, overlap: float) -> Finding:
    """Nadeau and Bengio (2003), Machine Learning 52, 239-281: the paired t-test for overlapping splits.

    `overlap` is test rows / training rows. The effect is the mean difference.
    """
    differences = _differences(a, b)
    count, mean = len(differences), float(differences.mean())
    if count < 2:
        return Finding(mean)
    return _t_test(mean, (1 / count + overlap) * float(differences.var(ddof=1)), count - 1)


def one_split_test(a: Floats, b: Floats) -> Finding:
    """The t-test for runs that share their test rows, where more seeds cannot make up for few rows.

    Each run gives its score, and then its score without each part of the test rows in turn. The variance is
    that of the seeds plus the jackknife's over the parts, on Satterthwaite's degrees of freedom.
    """
    differences = _differences(a, b)
    by_run, by_part = differences[:, 0], differences[:, 1:].mean(axis=0)
    mean, freedoms = float(by_run.mean()), np.array([len(by_run), len(by_part)]) - 1
    if freedoms.min() < 1:
        return Finding(mean)
    variances = np.array([by_run.var(ddof=1) / len(by_run), by_part.var() * freedoms[1]])
    return _pooled_t_test(mean, variances, freedoms)


def diebold_mariano_test(a: Floats, b: Floats, overlap: int) -> Finding:
    """Diebold and Mariano (1995), for (runs, targets, rows) squared errors on consecutive rows.

    `overlap` is how many later rows share a forecast's error: H - 1. The variance is Newey and West's, with
    the correction of Harvey, Leybourne and Newbold (1997), plus that of the seeds if there are several runs.
    The effect is the mean difference in RMSE.
    """
    roots = np.sqrt(a.mean(axis=-1, keepdims=True)) + np.sqrt(b.mean(axis=-1, keepdims=True))
    differences = (_differences(a, b) / np.where(roots > 0, roots, 1)).mean(
        axis=1
    )  # x - y = (x² - y²) / (x + y)
    by_run, by_row, mean = differences.mean(axis=1), differences.mean(axis=0), float(differences.mean())
    count, runs = len(by_row), len(by_run)
    if count < max(_LEAST_ROWS, 2 * (overlap + 1)):
        return Finding(mean)
    # Falling weights miss part of the overlap, and a poor method errs alike for longer. So the span is wide.
    span = min(max(2 * overlap, math.isqrt(count)) + 1, count // 2)
    covariances = np.correlate(by_row - mean, by_row - mean, "full") / count
    weights = (1 - np.abs(np.arange(1 - count, count)) / span).clip(0)
    of_rows = max(weights @ covariances, 0) / (count + 1 - 2 * span + span * (span - 1) / count)
    variances = np.array([by_run.var() / max(runs - 1, 1), of_rows])
    return _pooled_t_test(mean, variances, np.array([max(runs - 1, 1), count - 1]))


def _pooled_t_test(mean: float, variances: Floats, freedoms: np.ndarray) -> Finding:
    shares = variances / variances.sum() if variances.any() else np.ones(2)
    return _t_test(mean, float(variances.sum()), 1 / (shares**2 / freedoms).sum())


def _differences(a: Floats, b: Floats) -> Floats:
    return np.where(np.isclose(a, b, rtol=1e-9, atol=0), 0, a - b)


def _t_test(mean: float, variance: float, freedom: float) -> Finding:
    if not variance:
        return Finding(mean, mean, mean, 0.0 if mean else 1.0)
    error = math.sqrt(variance)
    reach = -error * float(scipy.special.stdtrit(freedom, ALPHA / 2))
    tail = float(scipy.special.stdtr(freedom, -abs(mean) / error))
    return Finding(mean, mean - reach, mean + reach, 2 * tail)


def rank_sum_test(a: Floats, b: Floats) -> Finding:
    """Wilcoxon's rank-sum test, for independent runs. The effect is the Hodges-Lehmann median difference."""
    m, n = len(a), len(b)
    if min(m, n) < 2:
        p = None
    elif max(m, n) <= _EXACT_UP_TO:
        ranks = scipy.stats.rankdata([*a, *b])
        p = _rank_sum_p(ranks, ranks[:m].sum(), m)
    else:
        p = float(scipy.stats.mannwhitneyu(a, b, method="asymptotic").pvalue) if np.ptp([*a, *b]) else 1.0
    gaps = np.subtract.outer(a, b).ravel()
    found = _median_with_interval(gaps, m * n * (m + n + 1) / 12, p, np.sign(gaps).sum())
    return replace(found, least_p=lambda more: 2 / math.comb(m + n + 2 * more, m + more))


def signed_rank_test(differences: Floats) -> Finding:
    """Wilcoxon's signed-rank test, for independent benchmarks. The effect is the Hodges-Lehmann median."""
    n, untied = len(differences), differences[differences != 0]
    averages = np.add.outer(differences, differences)[np.triu_indices(n)] / 2
    ranks = scipy.stats.rankdata(abs(untied))
    if len(untied) <= _EXACT_UP_TO:
        p = _rank_sum_p(ranks, ranks[untied > 0].sum())
    else:
        p = float(scipy.stats.wilcoxon(untied).pvalue)
    found = _median_with_interval(averages, n * (n + 1) * (2 * n + 1) / 24, p, np.sign(untied) @ ranks)
    return replace(found, least_p=lambda more: _least_p_of_benchmarks(2, _counted(n, len(untied)) + more))


def _least_p_of_benchmarks(methods: int, benchmarks: int) -> float:
    """The chance that every benchmark puts the methods in the same order: no rank test can give less."""
    return 1 / math.factorial(methods) ** (benchmarks - 1)


def _counted(benchmarks: int, untied: int) -> int:
    """The tests leave out benchmarks that tie. But to tie on all of many is a finding."""
    return untied or benchmarks


def _median_with_interval(values: Floats, variance: float, p: float | None, lean: float) -> Finding:
    """The interval inverts the rank test, by the normal approximation to its statistic of this `variance`."""
    values, median = np.sort(values), float(np.median(values))
    outside = math.floor(len(values) / 2 - 0.5 + scipy.special.ndtri(ALPHA / 2) * math.sqrt(variance))
    if outside < 0:
        return Finding(median, p=p, lean=lean)
    return Finding(median, float(values[outside]), float(values[-1 - outside]), p, lean)


def _rank_sum_p(ranks: Floats, total: float, size: int | None = None) -> float:
    """The two-sided p-value of `total` among the sums of the subsets of `ranks`: all, or those of `size`."""
    # SciPy's exact tests ignore ties. Tied ranks can end in a half, so all are doubled.
    ways, place = _ways_to_sum(tuple(sorted(round(2 * rank) for rank in ranks)), size), round(2 * total)
    return min(1.0, float(2 * min(ways[: place + 1].sum(), ways[place:].sum()) / ways.sum()))


@lru_cache(maxsize=64)
def _ways_to_sum(numbers: tuple[int, ...], size: int | None) -> Floats:
    """How many subsets of the sorted `numbers` have each sum."""
    largest = size or len(numbers)
    ways = np.zeros((largest + 1, sum(numbers[-largest:]) + 1))  # by the subset's size and its sum
    ways[0, 0] = 1
    for number in numbers:
        ways[1:, number:] += ways[:-1, :-number]
    return ways[size].copy() if size else ways.sum(axis=0)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction. A test that was planned but not made (None) still counts."""
    p = np.array([1.0 if value is None else value for value in p_values])
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return [None if raw is None else float(value) for raw, value in zip(p_values, adjusted, strict=True)]


def more_needed(found: Finding, family: Sequence[float | None], place: int) -> int:
    """0 if the clearest result possible would pass Holm's correction, at its `place` among these p-values.

    Otherwise, how many more runs or benchmarks would let it pass, whatever the other tests then find.
    """
    more = _fewest(lambda more: found.least_p(more) * len(family) < ALPHA)
    if more and (holm([*family[:place], found.least_p(0), *family[place + 1 :]])[place] or 0) < ALPHA:
        return 0
    return more


def _fewest(will_do: Callable[[int], bool]) -> int:
    return next(filter(will_do, itertools.count()))


def friedman_test(table: Floats) -> float | None:
    """The p-value of "all columns rank alike" over the independent rows; None for under three columns."""
    if table.shape[1] < 3:
        return None
    untied = _untied_rows(table)
    if len(untied) < 2:
        return 1.0
    if len(untied) > _PERMUTED_UP_TO:
        return float(scipy.stats.friedmanchisquare(*untied.T).pvalue)
    # SciPy tries every order of each row's ranks if there are at most 9,999, and else draws that many.
    permuted = scipy.stats.permutation_test(
        scipy.stats.rankdata(untied, axis=1),
        lambda *rows, axis: np.square(sum(rows)).sum(axis=axis),  # rises with Friedman's statistic
        permutation_type="pairings",
        alternative="greater",
        rng=0,
    )
    return float(permuted.pvalue)


def more_for_friedman(table: Floats) -> int:
    """How many more rows it takes before the columns' ranks can differ by more than chance explains."""
    counted = _counted(len(table), len(_untied_rows(table)))
    return _fewest(lambda more: _least_p_of_benchmarks(table.shape[1], counted + more) < ALPHA)


def _untied_rows(table: Floats) -> Floats:
    return table[np.ptp(table, axis=1) > 0]


def critical_difference(methods: int, benchmarks: int) -> float:
    """Nemenyi's least significant gap in mean rank (Demšar, 2006, JMLR 7, 1-30)."""
    quantile = float(scipy.stats.studentized_range.ppf(1 - ALPHA, methods, np.inf))
    return quantile * math.sqrt(methods * (methods + 1) / (12 * benchmarks))


def more_for_nemenyi(table: Floats) -> int:
    """How many more rows it takes before the first column can be told from the last."""
    benchmarks, methods = table.shape
    more = _fewest(lambda more: critical_difference(methods, benchmarks + more) <= methods - 1)
    # The critical difference is an approximation: alone, it would tell two methods apart on four rows.
    return max(more, more_for_friedman(table))
