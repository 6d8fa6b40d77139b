"""The support vector classifier."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Support vector classifier with a Gaussian kernel; its file holds training rows")
    return [Plugin("model", "svm", summary, "hybridopt_svm.model:SVM")]
