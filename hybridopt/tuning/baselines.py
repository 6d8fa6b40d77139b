"""A searched start, measured against random starts."""

import time
from typing import Any

import numpy as np

from hybridopt.errors import SearchError
from hybridopt.metrics import cost
from hybridopt.space import Floats
from hybridopt.tuning.member import Member
from hybridopt.tuning.task import Task
from hybridopt.tuning.weight_search import FoundStart
from hybridopt.tuning.workshop import Workshop


def compare_starts(
    workshop: Workshop, task: Task, start: FoundStart, search_seconds: float
) -> dict[str, Any]:
    """The network trained from the found start, beside the same network from several random ones.

    Errors are RMSE (relative to the spread, for several targets), on the test rows if there are any. Without
    a goal of the user's, the goal is the training MSE at which the random starts typically end.
    """
    judged = task.test if len(task.test) else task.train
    spread = workshop.target_spread if judged.y.shape[1] > 1 else 1.0

    def measure(number: int) -> tuple[float, Floats, float] | None:
        began = time.perf_counter()
        try:
            member: Member = (
                workshop.whole.fit(start.model, workshop.rng("random start", number))
                if number
                else start.train(workshop.whole.train, workshop.rng("from the found start", 0))
            )
        except SearchError:
            return None
        seconds = time.perf_counter() - began
        error = float(cost("rmse", judged.y / spread, member.predict(judged.X) / spread))
        return error, np.asarray(getattr(member.predictor, "losses", ())), seconds

    count = 19 if workshop.shape.rows <= 5000 else 5
    searched, *others = workshop.workers.map(measure, range(count + 1))
    random = [result for result in others if result]
    if searched is None or not random:
        return {}
    endings = [losses.min() for _, losses, _ in random if len(losses)]
    goal = getattr(start.model, "goal", 0) or (float(np.median(endings)) if endings else 0.0)

    def summarise(results: list[tuple[float, Floats, float]]) -> dict[str, Any]:
        reached = [
            (int(np.argmax(losses <= goal)) + 1, len(losses), s)
            for _, losses, s in results
            if (losses <= goal).any()
        ]
        errors = [error for error, _, _ in results]
        return {
            "starts": len(results),
            "error": float(np.median(errors)),
            "lowest_error": min(errors),
            "highest_error": max(errors),
            "reached_goal": len(reached),
            "epochs_to_goal": float(np.median([epochs for epochs, _, _ in reached])) if reached else None,
            "seconds_to_goal": float(np.median([s * epochs / ran for epochs, ran, s in reached]))
            if reached
            else None,
        }

    return {
        "rows": "test" if len(task.test) else "train",
        "goal": goal,
        "search_seconds": search_seconds,
        "searched": summarise([searched]),
        "random": summarise(random),
        "random_starts_as_good": sum(error <= searched[0] for error, _, _ in random),
    }
