import numpy as np

import hybridopt
from hybridopt.protocols import Preparation, Problem
from hybridopt.search.driver import Control, run_search
from hybridopt.search.warm_start import WarmStarted
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tuning.blending import blend_weights, hedged


def test_every_start_is_tried_once_and_the_best_seed_the_population():
    heard, seen = [], []

    class Listener:
        population = 2

        def search(self, problem, rng):
            heard.append((yield problem.with_starts(problem.sample(rng, 2))))
            while True:
                yield problem.sample(rng, 2)

    def evaluate(points):
        seen.extend(points[:, 0])
        return np.abs(points[:, 0])

    starts = np.array([[0.9], [0.2], [-0.7], [-0.1]])
    problem = Problem(np.array([-1.0]), np.array([1.0]), 9, starts)
    run_search(WarmStarted(Listener()), problem, evaluate, np.random.default_rng(0), Control())
    assert seen[:4] == [0.9, 0.2, -0.7, -0.1] and len(set(seen)) == len(seen) == 9
    np.testing.assert_array_equal(heard[0], [0.1, 0.2])


def test_opposite_errors_are_blended_away():
    predictions = [np.array([[1.0]]), np.array([[-3.0]]), np.array([[50.0]])]
    weights = blend_weights(predictions, lambda blends: np.abs(blends).sum(axis=(1, 2)), size=3)
    np.testing.assert_allclose(weights, [0.75, 0.25, 0])


def test_few_rows_move_weight_to_an_average_of_the_good_candidates():
    fitted, priors, costs = np.array([1.0, 0.0]), np.array([1.0, 3.0]), np.array([1.0, 2.0])
    np.testing.assert_allclose(hedged(fitted, np.ones(2), priors, 16), [0.25, 0.75])
    np.testing.assert_allclose(hedged(fitted, costs, priors, 16), [16 / 19, 3 / 19])  # 3 / 2⁴
    np.testing.assert_allclose(hedged(fitted, np.ones(2), priors, 160), [0.625, 0.375])
    np.testing.assert_allclose(hedged(fitted, np.ones(2), priors, 500), fitted)


def test_a_far_out_input_is_held_half_a_range_beyond_the_training_rows():
    X = np.array([[0.0], [10.0]])
    pipeline = Pipeline.fit(X, X, Preparation("unit", clip=True))
    np.testing.assert_allclose(pipeline.inputs(np.array([[-99.0], [12.0], [99.0]])), [[-0.5], [1.2], [1.5]])


def test_auto_finds_an_exactly_linear_law_in_a_tiny_table():
    X = np.random.default_rng(0).normal(size=(16, 3))
    run = hybridopt.combine(np.column_stack([X, X @ [1, -2, 3]]), effort="quick")
    assert next(iter(run.metrics.values()))["test"]["r2"] > 0.999


def test_a_shape_counts_the_pieces_that_a_pipeline_makes():
    rows = np.arange(120.0)
    X = np.column_stack([rows, rows % 2, rows % 4])
    made = len(Pipeline.fit(X, X[:, :1], Preparation(pieces=8)).source)
    assert hybridopt.Shape(120, 3, 1, distinct=(120, 2, 4)).prepared_inputs(8) == made == 3 + 8 + 3
