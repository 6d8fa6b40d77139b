"""From a scoreboard to results, contrasts and ranks."""

import math
from dataclasses import replace

import numpy as np

from hybridopt.i18n import tr
from hybridopt.space import Floats
from hybridopt.studies import statistics
from hybridopt.studies.comparison import (
    NO_DIFFERENCE,
    TOO_FEW_PROBLEMS,
    TOO_FEW_ROWS,
    TOO_FEW_RUNS,
    Comparison,
    Contrast,
    Ranking,
    Result,
)
from hybridopt.studies.experiment import RANDOM, Arm
from hybridopt.studies.scoreboard import Scoreboard
from hybridopt.studies.verdict import ENOUGH_RUNS, verdict_on

TARGET_STAGES = "quarter", "half", "full"

_Tested = tuple[Contrast, statistics.Finding | None]  # before Holm's correction


def analyse(board: Scoreboard, notes: list[str]) -> Comparison:
    experiment = board.experiment
    results = [_result(board, b, arm) for b in range(len(experiment.blocks)) for arm in experiment.arms]
    contrasts = [
        contrast
        for block in experiment.judged
        for contrast in _corrected([_within(board, block, a, b) for a, b in experiment.pairs])
    ]
    mean_ranks, ranking = {}, None
    if labels := board.whole_arms():
        table = np.array([[board.centre(block, label) for label in labels] for block in experiment.judged])
        ranks = statistics.mean_ranks(table).tolist()
        mean_ranks = dict(sorted(zip(labels, ranks, strict=True), key=lambda entry: entry[1]))
        if min(table.shape) > 1:
            ranking = _ranking(mean_ranks, table)
    if len(experiment.judged) > 1:
        contrasts += _corrected([_across(board, a, b) for a, b in experiment.pairs])
    winner = next(iter(mean_ranks), None)
    comparison = Comparison(
        experiment, board.runs, results, contrasts, ranking, winner, "", notes, _targets_reached(board)
    )
    comparison.verdict = verdict_on(comparison)
    notes += _remarks(comparison)
    return comparison


def _ranking(mean_ranks: dict[str, float], table: Floats) -> Ranking:
    p, gap = statistics.friedman_test(table), statistics.critical_difference(len(mean_ranks), len(table))
    more = 0 if p is None else statistics.more_for_friedman(table)
    return Ranking(mean_ranks, p, gap, more, statistics.more_for_nemenyi(table))


def _result(board: Scoreboard, block: int, arm: Arm) -> Result:
    outcomes = board.outcomes[block, arm.label]
    good = [outcome for outcome in outcomes if "error" not in outcome]
    scores = np.array([outcome["score"] for outcome in good])
    error = next((outcome["error"] for outcome in outcomes if "error" in outcome), None)
    rank = None
    if board.is_whole(block, arm.label):
        rivals = [rival.label for rival in board.experiment.arms if board.is_whole(block, rival.label)]
        own = board.centre(block, arm.label)
        rank = 1 + sum(board.centre(block, rival) < own for rival in rivals)
    return Result(
        problem=board.experiment.blocks[block].name,
        method=arm.label,
        opt=arm.opt,
        model=arm.model,
        scores=[outcome.get("score") for outcome in outcomes],
        mean=float(scores.mean()) if good else None,
        std=float(scores.std(ddof=1)) if len(good) > 1 else None,
        median=float(np.median(scores)) if good else None,
        best=float(scores.min()) if good else None,
        rank=rank,
        seconds=float(np.median([outcome["seconds"] for outcome in good])) if good else None,
        evaluations=max((outcome["evaluations"] for outcome in good), default=0),
        status="ok" if rank else "failed" if error is not None else "dropped",
        error=error,
        outcomes=outcomes,
    )


def _untested(board: Scoreboard, a: str, b: str, problem: str | None) -> Contrast:
    why = "dropped" if board.dropped & {a, b} else "failed"
    return Contrast(a, b, problem, None, 0, None, None, None, None, None, None, False, why)


def _within(board: Scoreboard, block: int, a: str, b: str) -> _Tested:
    """A race has already looked at a dropped method's scores, so they are not tested again."""
    blank, runs = _untested(board, a, b, board.experiment.blocks[block].name), board.shared_runs(block, a, b)
    if blank.finding == "dropped" or not len(runs):
        return blank, None
    test, found = board.test(block, a, b)
    reference = float(board.scores(block, b)[runs].mean())
    contrast = replace(
        blank,
        test=test,
        count=len(runs),
        effect=found.effect,
        low=found.low,
        high=found.high,
        relative=found.effect / reference if board.experiment.on_data else None,
        p_raw=found.p,
        finding=_direction(found),
    )
    return contrast, found


def _across(board: Scoreboard, a: str, b: str) -> _Tested:
    """On the logarithms of ratios, since the problems have different units."""
    blank = _untested(board, a, b, None)
    blocks = [
        block for block in board.experiment.judged if board.is_whole(block, a) & board.is_whole(block, b)
    ]
    if not blocks:
        return blank, None
    log_ratios = np.log([board.centre(k, a) / board.centre(k, b) for k in blocks])
    found = statistics.signed_rank_test(log_ratios)
    low, high = (None if end is None else math.exp(end) for end in (found.low, found.high))
    ratio = math.exp(found.effect)
    contrast = replace(
        blank,
        test="Wilcoxon signed-rank",
        count=len(blocks),
        ties=int((log_ratios == 0).sum()),
        effect=ratio,
        low=low,
        high=high,
        relative=ratio - 1,
        p_raw=found.p,
        finding=_direction(found),
    )
    return contrast, found


def _direction(found: statistics.Finding) -> str:
    """It stands only if it survives `_corrected`."""
    return "better" if found.favours_a else "worse"


def _corrected(family: list[_Tested]) -> list[Contrast]:
    judged, raw = [], [contrast.p_raw for contrast, _ in family]
    for place, ((contrast, found), p) in enumerate(zip(family, statistics.holm(raw), strict=True)):
        contrast = replace(contrast, p=p, significant=p is not None and p < statistics.ALPHA)
        if found and not contrast.significant:
            contrast = _nothing_found(contrast, statistics.more_needed(found, raw, place))
        judged.append(contrast)
    return judged


def _nothing_found(contrast: Contrast, more: int) -> Contrast:
    """That counts as a finding only if the test could have found something."""
    if contrast.problem is None:
        return replace(contrast, finding=TOO_FEW_PROBLEMS if more else NO_DIFFERENCE, more_needed=more)
    if more := max(more, ENOUGH_RUNS - contrast.count):
        return replace(contrast, finding=TOO_FEW_RUNS, more_needed=more)
    return replace(contrast, finding=TOO_FEW_ROWS if contrast.p is None else NO_DIFFERENCE)


def _targets_reached(board: Scoreboard) -> dict[str, dict[str, float]]:
    """The mean share over functions and runs. A failed run has reached none."""
    if not any("targets" in outcome for outcomes in board.outcomes.values() for outcome in outcomes):
        return {}
    shares = {}
    for arm in board.experiment.arms:
        outcomes = [one for block in board.experiment.judged for one in board.outcomes[block, arm.label]]
        means = np.mean([outcome.get("targets", [0, 0, 0]) for outcome in outcomes], axis=0).tolist()
        shares[arm.label] = dict(zip(TARGET_STAGES, means, strict=True))
    return shares


def _remarks(comparison: Comparison) -> list[str]:
    notes: list[str] = []
    if comparison.stopped:
        notes.append(
            tr(t"Stopped early, after {comparison.runs} of {comparison.experiment.options.runs} runs.")
        )
    for arm in comparison.experiment.arms:
        outcomes = [one for r in comparison.results if r.method == arm.label for one in r.outcomes]
        if errors := [outcome["error"] for outcome in outcomes if "error" in outcome]:
            notes.append(
                tr(t"{arm.label} failed in {len(errors)} of {len(outcomes)} runs. The first: {errors[0]}")
            )
    if copies := _copies_of_random_search(comparison):
        notes.append(
            tr(
                t"These scored exactly as random search did in every run: {', '.join(copies)}. The budget may be "
                t"too small to improve on the first population, or there may be nothing to search."
            )
        )
    dropped = {r.method: len(r.scores) for r in comparison.results if r.status == "dropped"}
    if dropped:
        listing = ", ".join(f"{method} (after {runs} runs)" for method, runs in dropped.items())
        notes.append(tr(t"The race dropped {listing}. No rank or p-value is claimed for a dropped method."))
    return notes


def _copies_of_random_search(comparison: Comparison) -> list[str]:
    scores: dict[tuple[str, str | None], list[float | None]] = {}
    for result in comparison.results:
        scores.setdefault((result.opt, result.model), []).extend(result.scores)
    return [
        arm.label
        for arm in comparison.experiment.arms
        if not arm.is_control
        and any(scores[arm.opt, arm.model])
        and scores[arm.opt, arm.model] == scores[RANDOM, arm.model]
    ]
