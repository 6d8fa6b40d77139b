"""Gaussian process regression."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    exact = tr("Gaussian process with a length scale per input; its file holds training rows")
    sparse = tr("Sparse Gaussian process, for any number of rows; its file holds none of them")
    return [
        Plugin("model", "gp", exact, "hybridopt_gp.model:GaussianProcess"),
        Plugin("model", "sgp", sparse, "hybridopt_gp.model:SparseGaussianProcess"),
    ]
