"""The outcomes of a comparison's runs, as arrays of scores."""

from dataclasses import dataclass, field

import numpy as np
import scipy

from hybridopt.space import Floats
from hybridopt.studies.experiment import Experiment, Outcome
from hybridopt.studies.statistics import ALPHA, Finding, corrected_t_test, one_split_test, rank_sum_test


@dataclass
class Scoreboard:
    experiment: Experiment
    runs: int = 0  # that every arm still in the race has done, on every block
    outcomes: dict[tuple[int, str], list[Outcome]] = field(default_factory=dict)  # by block and arm
    dropped: set[str] = field(default_factory=set)

    def scores(self, block: int, label: str) -> Floats:
        """One per run; NaN where it failed or was not made. Scores under the floor are raised to it."""
        scores = np.full(self.runs, np.nan)
        outcomes = self.outcomes[block, label]
        scores[: len(outcomes)] = [outcome.get("score", np.nan) for outcome in outcomes]
        return scores if self.experiment.floor is None else np.maximum(scores, self.experiment.floor)

    def is_whole(self, block: int, label: str) -> bool:
        return label not in self.dropped and not np.isnan(self.scores(block, label)).any()

    def whole_arms(self) -> list[str]:
        """The arms that have a score for every run on every judged block."""
        labels, blocks = (arm.label for arm in self.experiment.arms), self.experiment.judged
        return [label for label in labels if all(self.is_whole(block, label) for block in blocks)]

    def centre(self, block: int, label: str) -> float:
        """What an arm is ranked by: its mean on data; on a function, where scores are skewed, its median."""
        return float((np.mean if self.experiment.on_data else np.median)(self.scores(block, label)))

    def shared_runs(self, block: int, a: str, b: str) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.scores(block, a) + self.scores(block, b)))

    def test(self, block: int, a: str, b: str) -> tuple[str, Finding]:
        """The test that suits the block, by name, on the runs that both arms finished."""
        runs = self.shared_runs(block, a, b)
        first, second = ([self.outcomes[block, label][run] for run in runs] for label in (a, b))
        if "jackknife" not in first[0]:
            return self._test_series(self.scores(block, a)[runs], self.scores(block, b)[runs])
        tables = (np.array([[one["score"], *one["jackknife"]] for one in own]) for own in (first, second))
        return "t-test over seeds and test rows", one_split_test(*tables)

    def _test_series(self, a: Floats, b: Floats) -> tuple[str, Finding]:
        if (overlap := self.experiment.overlap) is None:
            return "Wilcoxon rank-sum", rank_sum_test(a, b)
        return "corrected t-test", corrected_t_test(a, b, overlap)

    def clearly_beaten(self) -> set[str]:
        """The arms that trail the leader by more than chance explains. The controls always go on."""
        labels, blocks = self.whole_arms(), self.experiment.judged
        if not labels:
            return set()
        if len(blocks) == 1:
            leader = min(labels, key=lambda label: self.centre(blocks[0], label))
            findings = {label: self.test(blocks[0], label, leader)[1] for label in labels}
        else:
            scores = [[self.scores(block, label) for block in blocks] for label in labels]
            ranks = scipy.stats.rankdata(scores, axis=0).mean(axis=1)  # per arm and run
            best = ranks[ranks.mean(axis=1).argmin()]
            findings = {
                label: self._test_series(own, best)[1] for label, own in zip(labels, ranks, strict=True)
            }
        beaten = {
            label
            for label, found in findings.items()
            if found.effect > 0 and found.p is not None and found.p < ALPHA
        }
        return beaten - {arm.label for arm in self.experiment.arms if arm.is_control}
