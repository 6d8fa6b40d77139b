"""What a comparison shows, in plain words that claim no more than the tests do."""

from collections.abc import Sequence

from hybridopt.studies.comparison import Comparison, Contrast
from hybridopt.studies.experiment import RANDOM

# With fewer than these, finding nothing says nothing.
ENOUGH_RUNS = 5
ENOUGH_PROBLEMS = 6


def verdict_on(comparison: Comparison) -> str:
    problems, sentences = comparison.problems, []
    if len(problems) < ENOUGH_PROBLEMS:
        for problem in problems:
            found = _judge(comparison, [one for one in comparison.contrasts if one.problem == problem])
            sentences.append(found if len(problems) == 1 else f"[{problem}] {found}")
    else:
        across = [contrast for contrast in comparison.contrasts if contrast.problem is None]
        sentences.append(f"[Across {len(problems)} problems] {_judge(comparison, across)}")
        within = [contrast for contrast in comparison.contrasts if contrast.problem]
        if count := sum(contrast.significant for contrast in within):
            sentences.append(f"On single problems, {count} of {len(within)} contrasts show a difference.")
    return " ".join(filter(None, [*sentences, _leader(comparison), comparison.experiment.caveat]))


def _judge(comparison: Comparison, family: Sequence[Contrast]) -> str:
    made = [contrast for contrast in family if contrast.count]
    if not made:
        return "No contrast could be tested."
    if not any(contrast.significant for contrast in made):
        if all(contrast.finding == "too few runs" for contrast in made):
            return f"Too few runs to tell: use at least {ENOUGH_RUNS}, and better 10 or more."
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
    at_random = {arm.label for arm in comparison.experiment.arms if arm.opt == RANDOM}
    against_random = [contrast for contrast in made if contrast.b in at_random]
    if against_random and not any(contrast.finding == "better" for contrast in against_random):
        sentences.append("No optimizer was shown to beat random search.")
    elif not all(contrast.significant for contrast in made):
        sentences.append("The other contrasts show no difference.")
    return " ".join(sentences)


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
