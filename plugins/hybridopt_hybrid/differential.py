"""A run of L-SHADE, whose population slides along constraints and across integers better than a Gaussian."""

import numpy as np

from hybridopt import Problem, get_optimizer
from hybridopt_hybrid.ledger import Ledger, Phase


def differential_run(ledger: Ledger, budget: int, rng: np.random.Generator) -> Phase[None]:
    cube = Problem(np.zeros(ledger.dimension), np.ones(ledger.dimension), budget)
    search, end = get_optimizer("lshade").search(cube, rng), ledger.spent + budget
    points = next(search)
    while ledger.spent < end:
        points = search.send((yield from ledger.evaluate(points)))
