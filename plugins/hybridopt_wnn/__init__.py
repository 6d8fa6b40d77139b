"""The wavelet neural network."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Wavelet network: Morlet units with trained dilations and translations")
    return [Plugin("model", "wnn", summary, "hybridopt_wnn.model:WNN")]
