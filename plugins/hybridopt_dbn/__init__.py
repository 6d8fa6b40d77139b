"""The deep belief network."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Deep belief network: stacked RBMs, pre-trained and then fine-tuned")
    return [Plugin("model", "dbn", summary, "hybridopt_dbn.model:DBN")]
