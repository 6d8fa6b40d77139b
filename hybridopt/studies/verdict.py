"""What a comparison shows, in plain words that claim no more than the tests do."""

from collections.abc import Sequence

from hybridopt.studies.comparison import (
    NO_DIFFERENCE,
    TOO_FEW_PROBLEMS,
    TOO_FEW_ROWS,
    TOO_FEW_RUNS,
    Comparison,
    Contrast,
)
from hybridopt.studies.experiment import RANDOM
from hybridopt.studies.statistics import ALPHA

# With fewer than these, finding nothing says nothing.
ENOUGH_RUNS = 5
ENOUGH_PROBLEMS = 6

_LACKING = {TOO_FEW_RUNS: "runs", TOO_FEW_PROBLEMS: "problems", TOO_FEW_ROWS: "test rows"}


def verdict_on(comparison: Comparison) -> str:
    problems, sentences = comparison.problems, []
    if len(problems) < ENOUGH_PROBLEMS:
        for problem in problems:
            found = _judge(comparison, [one for one in comparison.contrasts if one.problem == problem])
            sentences.append(found if len(problems) == 1 else f"[{problem}] {found}")
    if len(problems) > 1:
        across = [contrast for contrast in comparison.contrasts if contrast.problem is None]
        sentences.append(f"[Across {len(problems)} problems] {_judge(comparison, across)}")
    if len(problems) >= ENOUGH_PROBLEMS:
        sentences += _on_single_problems(comparison)
    return " ".join(filter(None, [*sentences, _leader(comparison), comparison.experiment.caveat]))


def _on_single_problems(comparison: Comparison) -> list[str]:
    within = [contrast for contrast in comparison.contrasts if contrast.problem]
    too_few = _too_few(comparison, within)
    if count := sum(contrast.significant for contrast in within):
        return [f"On single problems, {count} of {len(within)} contrasts show a difference.", *too_few]
    return ["[On single problems]", *too_few] if too_few else []


def _judge(comparison: Comparison, family: Sequence[Contrast]) -> str:
    made = [contrast for contrast in family if contrast.count]
    if not made:
        return "No contrast could be tested."
    if all(contrast.finding == NO_DIFFERENCE for contrast in made):
        return (
            "No difference found: chance explains every tested gap, which does not show that there is none."
        )
    sentences = []
    for reference in dict.fromkeys(contrast.b for contrast in made):
        for finding in "better", "worse":
            if own := [_named(one) for one in made if one.b == reference and one.finding == finding]:
                sentences.append(
                    f"{_listing(own)} {'is' if len(own) == 1 else 'are'} {finding} than {reference}."
                )
    sentences += _too_few(comparison, family)
    at_random = {arm.label for arm in comparison.experiment.arms if arm.opt == RANDOM}
    against_random = {contrast.finding for contrast in made if contrast.b in at_random}
    told = any(contrast.significant or contrast.finding == NO_DIFFERENCE for contrast in made)
    if told and against_random and "better" not in against_random:
        sentences.append("No optimizer was shown to beat random search.")
    elif any(contrast.finding == NO_DIFFERENCE for contrast in made):
        sentences.append("The other contrasts show no difference.")
    return " ".join(sentences)


def _too_few(comparison: Comparison, family: Sequence[Contrast]) -> list[str]:
    """For the contrasts that could not have shown a difference: what they lack, and how much would do."""
    sentences, made = [], sum(contrast.count > 0 for contrast in family)
    for finding, things in _LACKING.items():
        if not (short := [contrast for contrast in family if contrast.finding == finding]):
            continue
        some = f"For {len(short)} of the {len(family)} contrasts, the" if len(short) < made else "The"
        opening = f"{some} {things} are too few to tell"
        more = {contrast.more_needed for contrast in short}
        if finding == TOO_FEW_ROWS:
            sentences.append(f"{opening}: a test needs at least 2, and better many more.")
        elif finding == TOO_FEW_PROBLEMS:
            sentences.append(_out_of_reach(opening, things, len(comparison.problems), min(more)))
            if any(contrast.ties for contrast in short):
                sentences.append("A problem on which two methods tie does not count.")
        elif all(contrast.count < ENOUGH_RUNS for contrast in short):
            opening = opening if len(short) < made else "Too few runs to tell"
            enough = max(contrast.count + contrast.more_needed for contrast in short)
            sentences.append(f"{opening}: use at least {enough}, and better 10 or more.")
        else:
            sentences.append(_out_of_reach(opening, things, comparison.runs, min(more)))
    return sentences


def _out_of_reach(opening: str, things: str, count: int, more: int) -> str:
    return (
        f"{opening}: even the clearest win cannot reach p < {ALPHA} after Holm's correction. "
        f"Use at least {count + more} {things} ({more} more)."
    )


def _named(contrast: Contrast) -> str:
    within_data = contrast.problem and contrast.relative is not None
    return f"{contrast.a} ({contrast.relative:+.0%} error)" if within_data else contrast.a


def _listing(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _leader(comparison: Comparison) -> str:
    if comparison.ranking:
        ranks = comparison.ranking.mean_ranks
        best = min(ranks.values())
        names = _listing([name for name, rank in ranks.items() if rank == best])
        return f"Best mean rank: {names} ({best:.2f})."
    if len(comparison.problems) > 1 or not comparison.winner:
        return ""
    leaders = [result for result in comparison.results_on(comparison.problems[0]) if result.rank == 1]
    centre = "mean" if comparison.experiment.on_data else "median"
    names = _listing([result.method for result in leaders])
    return f"Lowest {centre} {comparison.experiment.measure}: {names} ({getattr(leaders[0], centre):.4g})."
