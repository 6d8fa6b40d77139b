"""The outcomes of a comparison's runs, as arrays of scores."""

from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from hybridopt.space import Floats
from hybridopt.studies.experiment import Experiment, Outcome
from hybridopt.studies.statistics import ALPHA, Finding, corrected_t_test, rank_sum_test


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

    def test(self, a: Floats, b: Floats) -> Finding:
        overlap = self.experiment.overlap
        return rank_sum_test(a, b) if overlap is None else corrected_t_test(a, b, overlap)

    def clearly_beaten(self) -> set[str]:
        """The arms that trail the leader by more than chance explains. The controls always go on."""
        labels = self.whole_arms()
        if not labels:
            return set()
        scores = np.array([[self.scores(b, label) for b in self.experiment.judged] for label in labels])
        per_run = scores[:, 0] if scores.shape[1] == 1 else stats.rankdata(scores, axis=0).mean(axis=1)
        leader = per_run[np.argmin((np.mean if self.experiment.on_data else np.median)(per_run, axis=1))]
        findings = {label: self.test(own, leader) for label, own in zip(labels, per_run, strict=True)}
        beaten = {
            label
            for label, found in findings.items()
            if found.effect > 0 and found.p is not None and found.p < ALPHA
        }
        return beaten - {arm.label for arm in self.experiment.arms if arm.is_control}
