"""The recurrent networks, for series."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    return [
        Plugin(
            "model",
            "lstm",
            tr("Long short-term memory network, for a series"),
            "hybridopt_recurrent.model:LSTM",
        ),
        Plugin(
            "model", "gru", tr("Gated recurrent unit network, for a series"), "hybridopt_recurrent.model:GRU"
        ),
    ]
