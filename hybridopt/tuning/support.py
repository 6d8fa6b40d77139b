"""Where the training rows lie, as a few ellipsoids. Each stands for many rows, and so gives none away."""

import numpy as np

from hybridopt.space import Floats

MAX_FEATURES = 100  # with more, only the ranges are kept
COVERED = 0.98  # the share of rows that the ellipsoids are sized to hold
_MOST_ELLIPSOIDS = 16
_FEWEST_ROWS = 12  # distinct rows to an ellipsoid, unless there are no more
_ROUNDS = 6
_FEW_LEVELS = 7  # a feature with no more values was set, not sampled: the gaps between them do not count


def distances(unit: Floats, centres: Floats, whiteners: Floats) -> Floats:
    """(ellipsoids, rows) Mahalanobis distances."""
    white = (unit - centres[:, None]) @ whiteners
    return np.sqrt(np.einsum("erf,erf->er", white, white))


def fit_ellipsoids(unit: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, float]:
    """Centres, whitening matrices and one radius, for distinct rows in the unit cube.

    Rows are clustered by k-means, and then by the likelihood of each cluster's own Gaussian.
    """
    rows, features = unit.shape
    overall = np.atleast_2d(np.cov(unit.T, bias=True))
    if rows <= 2 * features:  # so few rows lie near a plane by chance
        overall += np.diag(overall.diagonal())
    fewest = max(_FEWEST_ROWS, 2 * features)
    centres = rng.permutation(unit)[: np.clip(rows // (2 * fewest), 1, _MOST_ELLIPSOIDS)]
    for _ in range(_ROUNDS):
        clusters = _clusters(unit, (centres**2).sum(axis=1)[:, None] - 2 * centres @ unit.T, fewest)
        centres = np.array([cluster.mean(axis=0) for cluster in clusters])
    for _ in range(_ROUNDS // 2):
        centres, whiteners = _gaussians(clusters, overall)
        log_density = np.log(np.einsum("eff->ef", whiteners)).sum(axis=1)[:, None]
        clusters = _clusters(unit, distances(unit, centres, whiteners) ** 2 / 2 - log_density, fewest)
    centres, whiteners = _gaussians(clusters, overall)
    return (
        centres,
        whiteners,
        max(1.0, float(np.quantile(distances(unit, centres, whiteners).min(axis=0), COVERED))),
    )


def fills_cube(
    unit: Floats, centres: Floats, whiteners: Floats, radius: float, rng: np.random.Generator
) -> bool:
    """Whether the ellipsoids leave out little more of the cube than they would if the rows were uniform.

    If so they only cut off its corners, which a designed experiment covers as well as anything.
    """
    draws = rng.random((500, unit.shape[1]))
    for feature, values in enumerate(unit.T):
        if len(levels := np.unique(values)) <= _FEW_LEVELS:
            draws[:, feature] = rng.choice(levels, len(draws))
    left_out = (distances(draws, centres, whiteners).min(axis=0) > radius).mean()
    return bool(left_out <= 0.05 + min(0.35, 1.5 * centres.size / len(unit)))


def _clusters(unit: Floats, misfit: Floats, fewest: int) -> list[Floats]:
    """Each row joins the cluster that it fits best. Clusters that stay too small are dissolved."""
    while True:
        labels = misfit.argmin(axis=0)
        sizes = np.bincount(labels, minlength=len(misfit))
        if sizes.min() >= fewest or len(misfit) == 1:
            return [unit[labels == label] for label in range(len(misfit))]
        misfit = np.delete(misfit, sizes.argmin(), axis=0)


def _gaussians(clusters: list[Floats], overall: Floats) -> tuple[Floats, Floats]:
    """A share of the overall covariance widens each, except across a rule that all rows obey."""
    floor = 1e-6 * np.eye(len(overall))
    covariances = [np.cov(rows.T, bias=True) + (0.01 + 1 / len(rows)) * overall + floor for rows in clusters]
    centres = np.array([rows.mean(axis=0) for rows in clusters])
    return centres, np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1).copy()
