"""Each plugin here has one typical mistake, and the contract must name the promise that it breaks."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest

from hybridopt import Capabilities, InputError, Integer, Model, Real, Settings, Split, setting
from hybridopt.graph import Affine
from hybridopt.testing import assert_contract, check, origin_pull
from hybridopt.testing.contract import PROMISES
from hybridopt_bp.model import BP

UNSEEDED = np.random.default_rng(1)  # stands for any source of randomness other than `rng`


class Walk(Settings):
    size: int = setting(default=8, ge=2)

    def search(self, problem, rng):
        points = problem.sample(rng, self.size)
        while True:
            costs = yield points
            points = problem.clip(self.move(points, costs, rng) + rng.normal(0, 0.3, points.shape))

    def move(self, points, costs, rng):
        return (points + points[costs.argmin()]) / 2


class OnePoint(Walk):
    def search(self, problem, rng):
        while True:
            yield problem.sample(rng, 1)[0]


class NoGenerator(Walk):
    def search(self, problem, rng):
        return problem.sample(rng, 5)


class NeedsTwoVariables(Walk):
    def move(self, points, costs, rng):
        points[:, 1] = points[costs.argmin(), 1]
        return points


class DividesByIterations(Walk):
    def search(self, problem, rng):
        step = 1 / (problem.budget // self.size)
        while True:
            yield step * problem.sample(rng, self.size)


class Unseeded(Walk):
    def move(self, points, costs, rng):
        return points + UNSEEDED.random(points.shape)


class Weighted(Walk):
    """Moves to a weighted mean, and does not clip, so that a NaN stays one."""

    def search(self, problem, rng):
        points = problem.sample(rng, self.size)
        while True:
            costs = yield points
            with np.errstate(all="ignore"):
                weights = self.weights(costs)
                points = weights @ points / weights.sum() + rng.standard_normal(points.shape)


class SubtractsInfinities(Weighted):
    def weights(self, costs):
        return np.exp(costs.min() - costs)


class DividesByRange(Weighted):
    def weights(self, costs):
        return np.ones(len(costs)) if np.isinf(costs).any() else 2 - (costs - costs.min()) / np.ptp(costs)


class TakesRoots(Weighted):
    def weights(self, costs):
        return 1 + 1 / (1 + np.sqrt(costs))


class CastsToSingle(Weighted):
    def weights(self, costs):
        finite = np.where(np.isinf(costs), 0, costs).astype(np.float32)
        return np.exp(finite - finite.max())


class TunesTooFar(Walk):
    def tunable(self, budget):
        return {"size": Integer(1, 10)}


@dataclass
class Line:
    weights: np.ndarray
    gain: float = 1.0

    def predict(self, X):
        return self.gain * X @ self.weights

    def arrays(self):
        return vars(self)


class Linear(Model):
    gain: float = setting(default=1.0, gt=0)

    def space(self, shape):
        return {"gain": Real(0.5, 2)}

    def fit(self, X, y, rng):
        return self.predictor(self.solve(X, y), self.gain)

    def solve(self, X, y):
        return np.linalg.lstsq(X, y)[0]

    def restore(self, arrays, version):
        return self.predictor(**arrays)

    def predictor(self, weights, gain):
        return Line(weights, gain)


class NoRestore(Model):
    def fit(self, X, y, rng):
        return Line(np.zeros((X.shape[1], y.shape[1])))


class Squeezes(Linear):
    def solve(self, X, y):
        return super().solve(X, y[:, 0] if y.shape[1] == 1 else y)


class NeedsTenRows(Linear):
    def solve(self, X, y):
        return super().solve(X[np.arange(10)], y[np.arange(10)])


class DividesBySpread(Linear):
    def solve(self, X, y):
        with np.errstate(all="ignore"):
            return X.T @ y / (X**2).sum(axis=0)[:, None]


class UnseededFit(Linear):
    def solve(self, X, y):
        return super().solve(X, y) + UNSEEDED.random()


SHARED_LINE = Line(np.empty(0))


class ReusesItsPredictor(Linear):
    def fit(self, X, y, rng):
        SHARED_LINE.weights, SHARED_LINE.gain = self.solve(X, y), self.gain
        return SHARED_LINE


class CentringLine(Line):
    def predict(self, X):
        return super().predict(X - X.mean(axis=0))


class CentresEachBatch(Linear):
    def predictor(self, weights, gain):
        return CentringLine(weights, gain)


class ScalesInPlace(Linear):
    def solve(self, X, y):
        y *= 2
        return super().solve(X, y) / 2


class RestoresFromSettings(Linear):
    def restore(self, arrays, version):
        return Line(arrays["weights"], self.gain)


class StoresObjects(Linear):
    def predictor(self, weights, gain):
        line = Line(weights, gain)
        line.notes = {"solver": None}
        return line


class SearchesTooFar(Linear):
    def space(self, shape):
        return {"gain": Real(0, 2)}


class LineWithoutGain(Line):
    def graph(self):
        return [Affine(self.weights, np.zeros(self.weights.shape[1]))]


class LeavesOutOfItsGraph(Linear):
    def predictor(self, weights, gain):
        return LineWithoutGain(weights, gain)


class ReversedBox(BP):
    def weight_space(self, X, y, rng):
        weights = super().weight_space(X, y, rng)
        return replace(weights, lower=weights.upper, upper=weights.lower)


class LacksTheKeyword(Linear):
    def capabilities(self):
        return Capabilities(sample_weight=True)


class IgnoresSampleWeights(LacksTheKeyword):
    def fit(self, X, y, rng, sample_weight=None):
        return super().fit(X, y, rng)


class DropsThemFromItsWeightSpace(BP):
    def weight_space(self, X, y, rng, sample_weight=None):
        return super().weight_space(X, y, rng)


class NetworkWithoutSampleWeights(BP):
    def weight_space(self, X, y, rng):
        return super().weight_space(X, y, rng)


class LacksASpread(Linear):
    def capabilities(self):
        return Capabilities(predictive_spread=True)


def with_spread(spread):
    line = type("LineWithSpread", (Line,), {"spread": lambda self, X: spread(self.predict(X))})
    return type("WithSpread", (LacksASpread,), {"predictor": lambda self, weights, gain: line(weights, gain)})


class Absolute:
    def splits(self, rows, rng):
        return rows.folds(3, rng)

    def costs(self, actual, predicted, trained):
        return abs(predicted - actual).mean(axis=(1, 2))


class SkipsSmallFolds(Absolute):
    def splits(self, rows, rng):
        return [split for split in rows.folds(3, rng) if len(split.judged) > 5]


class Shuffles(Absolute):
    def splits(self, rows, rng):
        order = rng.permutation(rows.count)
        return [Split(order[5:], order[:5])]


class NewFoldsEachTime(Absolute):
    seeds = itertools.count()

    def splits(self, rows, rng):
        return rows.folds(3, np.random.default_rng(next(self.seeds)))


class CostPerTarget(Absolute):
    def costs(self, actual, predicted, trained):
        return abs(predicted - actual).mean(axis=1)


class HigherIsBetter(Absolute):
    def costs(self, actual, predicted, trained):
        return -super().costs(actual, predicted, trained)


class SignedPercentage(Absolute):
    def costs(self, actual, predicted, trained):
        return (abs(predicted - actual) / actual).mean(axis=(1, 2))


class RelativeToTheBatch(Absolute):
    def costs(self, actual, predicted, trained):
        return super().costs(actual, predicted, trained) / len(predicted)


class SkipsNaN(Absolute):
    def costs(self, actual, predicted, trained):
        return np.nanmean(abs(predicted - actual), axis=(1, 2))


class SubtractsInPlace(Absolute):
    def costs(self, actual, predicted, trained):
        predicted -= actual
        return abs(predicted).mean(axis=(1, 2))


class Classifier(Linear):
    def capabilities(self):
        return Capabilities(tasks=("regression", "classification"))

    def fit(self, X, y, rng, classify=False):
        return super().fit(X, y, rng)


class SwapsClasses(Classifier):
    def fit(self, X, y, rng, classify=False):
        return super().fit(X, np.roll(y, 1, axis=1) if classify else y, rng)


class SmoothsClassesInPlace(Classifier):
    def fit(self, X, y, rng, classify=False):
        if classify:
            y *= 0.9
        return super().fit(X, y, rng)


# The promises that each breaks. With `...`, the first is the cause, and others may fall with it.
MISTAKES = {
    OnePoint: ["shapes", ...],
    NoGenerator: ["shapes", ...],
    NeedsTwoVariables: ["shapes"],
    DividesByIterations: ["budget"],
    Unseeded: ["repeatability"],
    SubtractsInfinities: ["nan-costs"],
    DividesByRange: ["flat-costs"],
    TakesRoots: ["negative-costs"],
    CastsToSingle: ["huge-costs"],
    TunesTooFar: ["tunable"],
    NoRestore: ["protocol"],
    Squeezes: ["shapes", ...],
    NeedsTenRows: ["small-tables"],
    DividesBySpread: ["flat-data"],
    UnseededFit: ["repeatability", "separate-fits"],
    ReusesItsPredictor: ["separate-fits"],
    CentresEachBatch: ["separate-rows"],
    ScalesInPlace: ["data-unchanged"],
    RestoresFromSettings: ["save-and-load"],
    StoresObjects: ["save-and-load"],
    SearchesTooFar: ["search-space"],
    LeavesOutOfItsGraph(gain=2): ["graph"],
    ReversedBox: ["weights"],
    LacksASpread: ["spread"],
    with_spread(np.negative): ["spread"],
    with_spread(lambda y: abs(y).sum(axis=1)): ["spread"],
    with_spread(lambda y: abs(y - y.mean())): ["spread"],
    LacksTheKeyword: ["sample-weights"],
    IgnoresSampleWeights: ["sample-weights"],
    DropsThemFromItsWeightSpace: ["sample-weights"],
    SwapsClasses: ["classes"],
    SmoothsClassesInPlace: ["data-unchanged"],
    SkipsSmallFolds: ["splits"],
    Shuffles: ["no-leak"],
    NewFoldsEachTime: ["repeatability"],
    CostPerTarget: ["shapes", ...],
    HigherIsBetter: ["lower-is-better", "negative-targets"],
    SignedPercentage: ["negative-targets"],
    RelativeToTheBatch: ["separate-candidates"],
    SkipsNaN: ["nan-predictions"],
    SubtractsInPlace: ["data-unchanged"],
}


@pytest.mark.parametrize(
    "plugin", [Walk, Linear(), Classifier, with_spread(abs), NetworkWithoutSampleWeights, Absolute]
)
def test_without_the_mistake_each_passes(plugin):
    assert_contract(plugin)


@pytest.mark.parametrize(("plugin", "promises"), MISTAKES.items())
def test_the_broken_promise_is_named(plugin, promises):
    broken = list(check(plugin).broken)
    assert broken[0] == promises[0] if ... in promises else broken == promises


def test_every_promise_is_broken_by_some_plugin_here():
    named = {promise for promises in MISTAKES.values() for promise in promises}
    assert named >= {promise.name for promises in PROMISES.values() for promise in promises}


def test_the_assertion_gives_the_promise_the_cause_and_the_line():
    expected = r"budget: It works on any budget.*ZeroDivisionError.*\(test_broken_plugins.py, line \d+\)"
    with pytest.raises(AssertionError, match=expected):
        assert_contract(DividesByIterations())


def test_what_is_no_plugin_is_refused():
    with pytest.raises(InputError, match="is no plugin"):
        check(object())
    with pytest.raises(InputError, match="Unknown kind 'optimiser'"):
        check(Walk, "optimiser")


def test_a_pull_is_found_only_where_there_is_one():
    class Shrinks(Walk):
        def search(self, problem, rng):
            best = problem.sample(rng, 1)
            while True:
                points = problem.clip(best * rng.uniform(-0.5, 1.5, (self.size, problem.dimension)))
                best = points[(yield points).argmin()]

    assert origin_pull(Walk()).ratio == pytest.approx(1)
    assert origin_pull(Shrinks()).pulled
