"""Each trainer's steps, against the same steps in plain NumPy."""

from itertools import permutations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from hybridopt.nets import Architecture, Training, train, train_rbm
from hybridopt.nets.levenberg import Levenberg

NETWORKS = [Architecture((3, 5, 4, 2)), Architecture((3, 5, 2), "morlet")]


def trained(architecture, start, X, y, *how, seed=0, **more):
    return train(architecture, start, X, y, np.random.default_rng(seed), Training(*how, **more))


def per_part(architecture, weights, biases, wavelet):
    values = np.empty(architecture.weight_count)
    for name, part in architecture.parts(values).items():
        part[:] = {"weights": weights, "biases": biases}.get(name.partition("_")[0], wavelet)
    return values


@pytest.mark.parametrize("decay", [0, 0.5])
@pytest.mark.parametrize("architecture", NETWORKS, ids=str)
class TestDescent:
    def test_adam(self, plain, architecture, decay):
        start, X, y = plain.task(architecture, 20)
        rate, keep = per_part(architecture, 0.02, 0.02, 0.002), per_part(architecture, 1 - 0.02 * decay, 1, 1)
        vector, mean, square = start, 0, 0
        for t in 1, 2, 3, 4:
            g = plain.gradient(architecture, vector, X, y)
            mean, square = 0.8 * mean + 0.2 * g, 0.999 * square + 0.001 * g**2
            step = np.sqrt(1 - 0.999**t) / (1 - 0.8**t) * mean / (np.sqrt(square) + 1e-8)
            vector = keep * vector - rate * step
        network = trained(architecture, start, X, y, "adam", 4, 0.02, momentum=0.8, weight_decay=decay)
        assert_allclose(network.vector, vector, atol=1e-5)

    def test_momentum(self, plain, architecture, decay):
        start, X, y = plain.task(architecture, 20)
        rate, keep = per_part(architecture, 0.1, 0.1, 0.01), per_part(architecture, 1 - 0.1 * decay, 1, 1)
        vector, step, losses = start, 0, []
        for _ in range(4):
            losses.append(np.mean((plain.predict(architecture, vector, X) - y) ** 2))
            step = 0.8 * step - rate * plain.gradient(architecture, vector, X, y)
            vector = keep * vector + step
        network = trained(architecture, start, X, y, "momentum", 4, 0.1, momentum=0.8, weight_decay=decay)
        assert_allclose(network.vector, vector, atol=1e-5)
        assert_allclose(network.losses, losses, rtol=1e-4)


def test_batches_come_in_every_order_and_the_short_one_is_kept(plain):
    architecture = Architecture((2, 2, 1))
    start, X, y = plain.task(architecture, 3)
    outcomes = {}
    for order in map(list, permutations(range(3))):
        vector = start
        for rows in order[:2], order[2:]:
            vector = vector - 0.3 * plain.gradient(architecture, vector, X[rows], y[rows])
        outcomes[order[2]] = vector
    lone_rows = set()
    for seed in range(20):
        vector = trained(architecture, start, X, y, "momentum", 1, 0.3, 2, momentum=0, seed=seed).vector
        (lone,) = (row for row, outcome in outcomes.items() if np.allclose(vector, outcome, atol=1e-5))
        lone_rows.add(lone)
    assert lone_rows == {0, 1, 2}


@pytest.mark.parametrize("architecture", NETWORKS, ids=str)
def test_levenberg_marquardt(plain, architecture):
    start, X, y = plain.task(architecture, 40)

    def errors(vector):
        return (plain.predict(architecture, vector, X) - y).ravel()

    vector, mu, refusals = start, 1e-3, 0
    for _ in range(4):
        J, e = plain.jacobian(architecture, vector, X), errors(vector)
        while True:
            trial = vector - np.linalg.solve(J.T @ J + mu * np.eye(len(vector)), J.T @ e)
            if architecture.wavelet:
                dilations = architecture.parts(trial)["dilations"]
                dilations[:] = dilations.clip(min=0.1)
            if errors(trial) @ errors(trial) < e @ e:
                break
            mu, refusals = 10 * mu, refusals + 1
        vector, mu = trial, mu / 10
    network = trained(architecture, start, X, y, "lm", 4)
    assert refusals
    assert_allclose(network.vector, vector, atol=1e-5)
    assert network.losses[-1] == pytest.approx(np.mean(errors(vector) ** 2), rel=1e-5)


def test_bayesian_regularisation_settles_at_the_best_evidence():
    """For a linear model the evidence has a closed form, and the weights are those of ridge regression."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 12))
    y = X @ rng.normal(0, 0.3, (12, 1)) + rng.standard_normal((40, 1))
    J = np.column_stack([X, np.ones(40)])

    def minus_log_evidence(penalty):  # with the noise at its best value
        covariance = np.eye(40) + J @ J.T / penalty
        return 40 * np.log((y.T @ np.linalg.solve(covariance, y)).item()) + np.linalg.slogdet(covariance)[1]

    best = min(np.geomspace(0.1, 1000, 900), key=minus_log_evidence)
    run = Levenberg(Architecture((12, 1)), np.zeros(13), X, y, epochs=200, bayesian=True)
    run.advance(200)
    assert run.penalty == pytest.approx(best, rel=0.02)
    assert_allclose(
        run.vector, np.linalg.solve(J.T @ J + run.penalty * np.eye(13), J.T @ y).ravel(), atol=1e-4
    )


def contrastive_step(V, W, a, c, rate, sample, gaussian):
    H = expit(V @ W + c)
    rebuilt = sample(H) @ W.T + a
    rebuilt = rebuilt if gaussian else expit(rebuilt)
    rebuilt_H = expit(rebuilt @ W + c)
    return (
        W + rate * (V.T @ H - rebuilt.T @ rebuilt_H) / len(V),
        a + rate * (V - rebuilt).mean(axis=0),
        c + rate * (H - rebuilt_H).mean(axis=0),
    )


def flat(*parts):
    return np.concatenate([np.ravel(part) for part in parts])


@pytest.mark.parametrize("gaussian", [False, True])
class TestContrastiveDivergence:
    def test_a_step_is_exact_for_its_sample_and_samples_have_their_probabilities(self, gaussian):
        rng = np.random.default_rng(0)
        V, W = rng.random((2, 3)), rng.uniform(-2, 2, (3, 2))
        samples = np.reshape(list(product([0, 1], repeat=4)), (16, 2, 2))
        outcomes = np.array(
            [flat(*contrastive_step(V, W, 0, 0, 0.5, lambda _, s=s: s, gaussian)) for s in samples]
        )
        drawn = []
        for _ in range(1000):
            rbm = train_rbm(V, W, rng, epochs=1, rate=0.5, batch_size=32, gaussian=gaussian)
            gaps = abs(outcomes - flat(rbm.weights, rbm.visible_biases, rbm.hidden_biases)).max(axis=1)
            assert gaps.min() < 1e-5
            drawn.append(samples[gaps.argmin()])
        assert_allclose(np.mean(drawn, axis=(0, 1)), expit(V @ W).mean(axis=0), atol=0.04)

    @pytest.mark.parametrize(("visible", "hidden"), [(19, 37), (70, 5)])
    def test_many_steps_on_ragged_sizes_agree_but_for_sampling_noise(self, gaussian, visible, hidden):
        rng = np.random.default_rng(0)
        V = rng.random((7000, visible)) * rng.random(visible)
        start = rng.uniform(-0.3, 0.3, (visible, hidden))
        state = start, 0, 0
        for rows in [slice(4000), slice(4000, None)] * 3:
            state = contrastive_step(V[rows], *state, 0.1, lambda H: rng.binomial(1, H), gaussian)
        rbm = train_rbm(V, start, rng, epochs=3, rate=0.1, batch_size=4000, gaussian=gaussian)
        assert abs(state[0] - start).max() > 0.05
        assert_allclose(flat(rbm.weights, rbm.visible_biases, rbm.hidden_biases), flat(*state), atol=0.006)
        assert_allclose(
            rbm.hidden_probabilities(V[:9]), expit(V[:9] @ rbm.weights + rbm.hidden_biases), atol=1e-5
        )
