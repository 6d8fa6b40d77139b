"""What is said of invented scores, above all where a test had no chance to find anything."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import hybridopt
from hybridopt.i18n import Message, tr
from hybridopt.reports.comparison import tables
from hybridopt.reports.comparison.figures import comparison_figures
from hybridopt.studies.analysis import Scoreboard, analyse
from hybridopt.studies.experiment import Experiment, Method, RunRecord
from hybridopt.studies.methods import planned_contrasts
from hybridopt.studies.options import StudyOptions

FOUR = {"random": 5, "pso": 1, "woa": 4, "dbo": 2, "nrbo": 3}


def judged(levels, problems=1, runs=10, overlap=None):
    """`levels` holds each method's score, or one per problem. Its runs lie just above that."""
    methods = [Method(name, None, 1, {}) for name in levels]
    benchmarks = [SimpleNamespace(name=f"F{place}") for place in range(problems)]
    pairs = planned_contrasts(methods, "pso")
    experiment = Experiment(
        benchmarks, methods, pairs, StudyOptions(runs=runs), {}, tr("error"), "", {}, overlap
    )
    records = {
        (benchmark, name): [RunRecord(level + run / 100, 1, 1) for run in range(runs)]
        for name, own in levels.items()
        for benchmark, level in enumerate(np.broadcast_to(own, problems).tolist())
    }
    return analyse(Scoreboard(experiment, runs, records), [])


def found(comparison, problem=None):
    return {(c.finding, c.more_needed) for c in comparison.contrasts if c.problem == problem}


def test_eight_wins_of_eight_are_too_few_for_seven_contrasts_and_nine_will_do():
    comparison = judged(FOUR, problems=8)  # 7 x 2 / 2^8 = 0.055
    assert found(comparison) == {("too few problems", 1)}
    assert comparison.verdict == (
        "[Across 8 problems] The problems are too few to tell. Even the clearest win cannot reach p < 0.05 "
        "after Holm's correction. Use at least 9 problems (1 more). "
        "On single problems, 56 of 56 contrasts show a difference. Best mean rank: pso (1.00)."
    )
    assert set(tables.contrasts_table(comparison, None).frame["Finding"]) == {"too few problems"}
    json.dumps(comparison.summary(), allow_nan=False)
    assert found(judged(FOUR, problems=9)) == {("better", 0), ("worse", 0)}


def test_five_runs_are_too_few_for_seven_contrasts_and_six_will_do():
    comparison = judged(FOUR, runs=5)  # 7 x 2 / 252 = 0.056
    assert found(comparison, "F0") == {("too few runs", 1)}
    assert "few runs to tell" in comparison.verdict and "at least 6 runs (1 more)" in comparison.verdict
    assert judged(FOUR, runs=3).verdict.startswith("Too few runs to tell. Use at least 6, and better 10")
    assert found(judged(FOUR, runs=6), "F0") == {("better", 0), ("worse", 0)}


@pytest.mark.parametrize("runs", range(1, 8))
@pytest.mark.parametrize("methods", range(2, 6))
def test_a_clean_sweep_is_never_put_down_to_chance(methods, runs):
    comparison = judged(dict(list(FOUR.items())[:methods]), problems=runs + 2, runs=runs)
    assert "no difference" not in comparison.verdict.lower() and "No optimizer" not in comparison.verdict
    assert all(contrast.significant != bool(contrast.more_needed) for contrast in comparison.contrasts)


def test_with_enough_runs_and_problems_no_difference_is_still_said():
    for levels in [1, 2] * 5, 1.5:  # wins and losses in turn; and ties throughout
        comparison = judged({"random": 1.5, "pso": levels}, problems=10)
        assert found(comparison) == {("no difference found", 0)}
        assert "chance explains" in comparison.verdict and "too few" not in comparison.verdict.lower()


def test_problems_that_tie_do_not_count():
    comparison = judged({"random": 2, "pso": [1] * 5 + [2] * 5}, problems=10)
    assert found(comparison) == {("too few problems", 1)} and comparison.contrasts[-1].ties == 5
    assert "at least 11 problems (1 more). A problem on which two methods tie" in comparison.verdict


def test_what_a_contrast_can_reach_depends_on_its_step_of_holms_correction():
    levels = {"random": 9, "pso": 1, "woa": [2] * 6 + [1] * 6}  # woa against pso: 2 / 2^6 = 0.031
    assert found(judged(levels, problems=12)) == {("better", 0), ("worse", 0)}
    mixed = judged(levels | {"woa": [2, 0.5] * 3 + [1] * 6}, problems=12)
    assert found(mixed) == {("better", 0), ("no difference found", 0)}
    comparison = judged(levels | {"random": [9, 0.1] * 6}, problems=12)
    assert found(comparison) == {("no difference found", 0), ("too few problems", 1)}
    assert "For 1 of the 3 contrasts, the problems are too few to tell." in comparison.verdict


def test_too_few_runs_are_named_beside_a_difference():
    verdict = judged({"random": 2, "pso": 1, "woa": 1}, runs=3, overlap=0.25).verdict
    assert "better than random. For 1 of the 3 contrasts, the runs are too few to tell. Use" in verdict
    assert "[On single problems] Too few runs to tell" in judged(FOUR, problems=9, runs=3).verdict


def test_one_test_row_is_too_few(curved, quick):
    comparison = hybridopt.compare(curved[1:], "woa", test=curved[:1], runs=5, winner_model=False, **quick)
    assert {contrast.finding for contrast in comparison.contrasts} == {"too few test rows"}
    assert comparison.verdict.startswith("The test rows are too few to tell")


@pytest.mark.parametrize(
    ("methods", "problems", "friedman", "nemenyi"),
    [(2, 4, 0, 2), (2, 6, 0, 0), (3, 2, 1, 1), (3, 3, 0, 0), (5, 2, 0, 1)],
)
def test_the_tests_of_mean_ranks_say_when_the_problems_are_too_few(methods, problems, friedman, nemenyi):
    comparison = judged(dict(list(FOUR.items())[:methods]), problems)
    assert (comparison.ranking.more_for_friedman, comparison.ranking.more_for_nemenyi) == (friedman, nemenyi)
    assert ("too few to tell" in tables.ranks_table(comparison).caption) == bool(friedman)
    assert ("too few to tell" in next(comparison_figures(comparison)).caption) == bool(nemenyi)


def test_the_verdict_and_tables_are_messages_but_the_values_for_programs_are_not():
    comparison = judged(FOUR, problems=2)
    grids = tables.headline_tables(comparison)
    texts = [comparison.verdict, *(grid.caption for grid in grids), *grids[1].frame["Finding"]]
    assert all(isinstance(text, Message) for text in [*texts, *(grid.frame.columns[0] for grid in grids)])
    summary = comparison.summary()
    assert {type(summary["measure"]), *map(type, summary["contrasts"][0].values())}.isdisjoint([Message])


def test_a_plugins_package_is_named_in_the_readers_language_but_stored_in_english():
    comparison = judged(FOUR)
    comparison.experiment.methods[0].settings.update(model="ridge of kit 1.0", note="one of two")
    with hybridopt.speaking("zh"):
        values = list(map(str, tables.settings_table(comparison).frame.iloc[:, -1]))
        assert comparison.summary()["methods"]["random"]["model"] == "ridge of kit 1.0"
    assert values == ["ridge（来自 kit 1.0）", "one of two"]
