import logging

import numpy as np
import optuna
import pytest

from hybridopt import Choice, Integer, Problem, get_optimizer, minimize
from hybridopt.space import Space

pytestmark = pytest.mark.filterwarnings("error")


def bowl(x):
    return ((x - 2) ** 2).sum()


def test_a_short_search_is_optunas_own():
    """From the same first points and the same seed, Optuna's plain study proposes the same points."""
    seen = []
    minimize(lambda x: seen.append(x) or bowl(x), [(0, 1)] * 3, "tpe", budget=30, seed=5)
    rng = np.random.default_rng(5)
    first, _, seed = rng.random((10, 3)), rng.permutation(3), int(rng.integers(2**32))
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    for point in first:
        study.enqueue_trial({f"x{i}": value for i, value in enumerate(point)})
    study.optimize(lambda t: bowl(np.array([t.suggest_float(f"x{i}", 0, 1) for i in range(3)])), n_trials=30)
    np.testing.assert_allclose(seen, [list(trial.params.values()) for trial in study.trials])


def test_it_beats_random_search_even_with_a_short_memory_and_a_small_block():
    def median(name, **settings):
        runs = (minimize(bowl, [(-5, 5)] * 6, name, budget=120, seed=s, **settings) for s in range(3))
        return np.median([run.fun for run in runs])

    assert median("tpe", memory=32, block=3) < median("random") / 2


def test_the_work_per_point_is_bounded(monkeypatch):
    studies, create = [], optuna.create_study
    monkeypatch.setattr(
        optuna, "create_study", lambda **given: studies.append(create(**given)) or studies[-1]
    )
    assert minimize(bowl, [(-5, 5)] * 400, "tpe", budget=80, memory=20, block=4, population=7).nfev == 80
    assert max(len(study.trials) for study in studies) == 20
    assert {len(trial.params) for study in studies for trial in study.trials} == {4}


def test_choices_are_modelled_as_categories():
    space = Space({"kind": Choice(["a", "b", "c", "d"]), "n": Integer(1, 9)})
    problem = Problem(space.lower, space.upper, 40, kinds=space.kinds, levels=space.levels)
    search = get_optimizer("tpe").search(problem, np.random.default_rng(0))
    points, proposed = next(search), []
    for _ in range(30):
        points = search.send((space.columns(points)["kind"] != "c").astype(float))
        proposed.append(points[0, 0])
    assert set(proposed) <= {-0.75, -0.25, 0.25, 0.75}
    assert max(proposed, key=proposed.count) == 0.25


def test_starts_go_first_and_the_seed_decides_the_rest():
    first, again, other = (
        minimize(bowl, [(-5, 5)] * 2, "tpe", budget=25, seed=s, starts=[(0, 0), (1, 1)]).history.tolist()
        for s in (1, 1, 2)
    )
    assert first[:2] == [8, 2] and first == again != other


def test_it_steers_away_from_failures():
    result = minimize(lambda x: bowl(x) if x[0] > 1 else np.nan, [(-5, 5)] * 2, "tpe", budget=80, memory=40)
    assert result.failures < 40 and result.fun < 0.5  # random search fails 48 times in 80


def test_it_is_quiet_and_leaves_the_users_studies_audible(caplog):
    logger = logging.getLogger("optuna")
    logger.addHandler(caplog.handler)
    try:
        with caplog.at_level(logging.INFO, "optuna"):
            minimize(bowl, [(-5, 5)] * 2, "tpe", budget=12)
            assert not caplog.records
            optuna.create_study(study_name="mine")
            assert "mine" in caplog.text
    finally:
        logger.removeHandler(caplog.handler)
