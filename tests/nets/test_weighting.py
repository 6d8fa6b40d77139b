"""Sample weights, against finite differences and against rows that are repeated instead."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hybridopt.nets import Architecture, Training, train
from hybridopt.nets.levenberg import normal_equations
from hybridopt.nets.training import _validation_rows

NETWORKS = [Architecture((3, 5, 4, 2)), Architecture((3, 5, 1), "morlet")]
LINE = Architecture((2, 1))


def trained(architecture, start, X, y, w, *how, **more):
    return train(architecture, start, X, y, np.random.default_rng(0), Training(*how, **more), w)


def uneven(rows):
    w = np.random.default_rng(1).lognormal(size=rows)
    return w / w.mean()


def mse(network, X, y, w):
    return np.average(((network.predict(X) - y) ** 2).mean(axis=1), weights=w)


@pytest.mark.parametrize("architecture", NETWORKS, ids=str)
class TestSteps:
    def test_descent(self, plain, architecture):
        (start, X, y), w = plain.task(architecture, 150), uneven(150)
        errors = plain.predict(architecture, start, X) - y
        slope = plain.jacobian(architecture, start, X).T @ (w[:, None] * errors).ravel() / 150
        network = trained(architecture, start, X, y, w, "momentum", 1, 0.1, 150)
        for name, step in architecture.parts(start - network.vector).items():
            rate = 0.01 if name in ("dilations", "translations") else 0.1
            assert_allclose(step, rate * architecture.parts(slope)[name], atol=1e-6)
        assert_allclose(network.losses, np.mean(w[:, None] * errors**2), rtol=1e-5)

    def test_the_normal_equations(self, plain, architecture):
        (start, X, y), w = plain.task(architecture, 150), uneven(150)
        J, errors = plain.jacobian(architecture, start, X), plain.predict(architecture, start, X) - y
        weighted = J.T * w.repeat(y.shape[1])
        curvature, slope = normal_equations(architecture, start, X, y, w)
        assert_allclose(np.tril(curvature), np.tril(weighted @ J), atol=1e-6)
        assert_allclose(slope, weighted @ errors.ravel(), atol=1e-6)

    @pytest.mark.parametrize("trainer", ["adam", "momentum"])
    def test_whole_weights_equal_repeated_rows(self, plain, architecture, trainer):
        (start, X, y), counts = plain.task(architecture, 40), np.arange(40) % 4 + 1
        how = trainer, 10, 0.02, 999
        repeated = trained(architecture, start, X.repeat(counts, 0), y.repeat(counts, 0), None, *how)
        network = trained(architecture, start, X, y, counts / counts.mean(), *how)
        assert_allclose(network.vector, repeated.vector, atol=1e-5)
        assert_allclose(network.losses, repeated.losses, rtol=1e-4)

    @pytest.mark.parametrize("trainer", ["adam", "momentum", "lm", "bayes"])
    def test_equal_weights_change_nothing(self, plain, architecture, trainer):
        start, X, y = plain.task(architecture, 90)
        weighted, usual = (
            trained(architecture, start, X, y, w, trainer, 8, validation_share=0.2)
            for w in (np.full(90, 4.0), None)
        )
        assert_array_equal(weighted.vector, usual.vector)


@pytest.mark.parametrize(("trainer", "tolerance"), [("adam", 0.01), ("momentum", 0.01), ("lm", 1e-6)])
def test_a_line_ends_at_weighted_least_squares(plain, trainer, tolerance):
    (start, X, y), w = plain.task(LINE, 200), uneven(200)
    y, root = y + X[:, :1] ** 2, np.sqrt(w)[:, None]
    expected = np.linalg.lstsq(root * np.column_stack([X, np.ones(200)]), root * y)[0].ravel()
    network = trained(LINE, start, X, y, w, trainer, 300, schedule="cosine")
    assert_allclose(network.vector, expected, atol=tolerance)
    assert network.losses[-1] == pytest.approx(mse(network, X, y, w), rel=0.01)


def test_one_very_heavy_row_does_not_upset_small_batches(plain):
    (start, X, y), w = plain.task(LINE, 500), np.ones(500)
    w[0] = 500
    network = trained(LINE, start, X, y, w, "momentum", 30, 0.05, 1, momentum=0.0, schedule="cosine")
    assert mse(network, X, y, w) < 1.05 * mse(trained(LINE, start, X, y, w, "lm", 20), X, y, w)


@pytest.mark.parametrize("trainer", ["adam", "lm"])
def test_the_goal_is_a_weighted_error(plain, trainer):
    start, X, y = plain.task(NETWORKS[0], 80)
    y[:8] += 5
    w = np.where(np.arange(80) < 8, 1e-4, 1)
    network = trained(NETWORKS[0], start, X, y, w, trainer, 5000, goal=0.02)
    before = trained(NETWORKS[0], start, X, y, w, trainer, len(network.losses) - 1)
    assert mse(network, X, y, w) <= 0.02 < mse(before, X, y, w)
    assert mse(network, X, y, None) > 1


def test_the_validation_stop_follows_the_heavy_rows(plain):
    _, X, _ = plain.task(LINE, 60)
    held = _validation_rows(X, 0.5, np.random.default_rng(0))
    # On its way from 0 to the training rows' 3, the line passes the held rows' 1 and 2.
    y = np.where(held, 1.0 + np.arange(60) % 2, 3.0)[:, None]
    for heavy in 1, 2:
        w = np.where(y[:, 0] == 3 - heavy, 1e-3, 1)
        network = trained(LINE, np.zeros(3), X, y, w, "momentum", 500, momentum=0.0, validation_share=0.5)
        assert network.predict(X).mean() == pytest.approx(heavy, abs=0.1)


def test_weights_of_another_length_are_refused(plain):
    with pytest.raises(ValueError, match="does not fit 30 rows"):
        trained(LINE, *plain.task(LINE, 30), np.ones(29), "adam", 1)
