"""What a search may vary in a network on a table of a given size, and the settings that it tries first."""

from collections.abc import Mapping
from typing import Any

from hybridopt.protocols import Shape
from hybridopt.space import Choice, Integer, Real, Variable

_MAX_ENCODED_CELLS = 12_000_000
LAYERS = "hidden.layers"  # how many hidden layers; those after the first are all hidden.1 wide

# Each start is good where the others are not. Width and epochs are shares of the most that is allowed.
_START_FIELDS = "trainer", "width", LAYERS, "activation", "pieces", "epochs", "learning_rate", "weight_decay"
_STARTS = (
    ("adam", 0.5, 2, "silu", 32, 0.15, 0.01, 0.15, "none"),  # sharp effects
    ("adam", 0.7, 2, "silu", 0, 0.12, 0.03, 0.3, "none"),  # smooth, with some noise
    ("adam", 0.2, 2, "silu", 4, 0.15, 0.005, 1.5, "sqrt"),  # very noisy
    ("adam", 0.5, 1, "relu", 16, 0.5, 0.01, 0.07, "none"),  # sharp, with little noise
    ("adam", 0.7, 2, "silu", 0, 1.0, 0.01, 0.02, "sqrt"),  # smooth, with little noise
    ("adam", 0.6, 3, "tanh", 64, 0.5, 0.03, 0.02, "none"),  # fine detail, given many rows
    ("adam", 0.5, 2, "silu", 8, 0.15, 0.006, 0.7, "none"),  # noisy
    ("bayes", 0.7, 2, "silu", 0, 0.3, 0.02, 0.01, "none"),  # a few rows of a smooth law
)
# Classes hold less information than numbers, so they are learnt sooner and need more decay.
_CLASS_STARTS = (
    ("adam", 1.0, 1, "relu", 16, 0.15, 0.01, 0.6, "none"),  # thresholds
    ("adam", 0.7, 1, "relu", 8, 0.1, 0.005, 4.0, "none"),  # classes that overlap widely
    ("adam", 0.7, 1, "relu", 0, 0.1, 0.01, 0.5, "none"),  # smooth borders
    ("adam", 0.7, 2, "silu", 8, 0.75, 0.01, 0.1, "none"),  # classes that separate
    ("adam", 0.7, 1, "tanh", 8, 0.2, 0.01, 1.5, "none"),  # some overlap
    ("bayes", 0.5, 1, "tanh", 0, 0.3, 0.02, 0.1, "none"),  # a few rows
)


def batch_size_for(rows: int) -> int:
    return 32 if rows < 2000 else 64 if rows < 6000 else 128 if rows < 30_000 else 256


def widest_layer(shape: Shape) -> int:
    return 32 if shape.rows < 150 else 64 if shape.rows < 400 else 128


def piece_options(shape: Shape) -> tuple[int, ...]:
    room = shape.inputs + min(300, _MAX_ENCODED_CELLS // shape.rows)
    return (0, *(n for n in (4, 8, 16, 32, 64) if n * 12 <= shape.rows and shape.prepared_inputs(n) <= room))


def epoch_range(shape: Shape) -> tuple[int, int]:
    most = max(8, round(min(1500, 1000 * (1000 / shape.rows) ** 0.6) * shape.effort))
    return max(2, most // 30), most


def affordable_epochs(weights: int, shape: Shape) -> int:
    """The work allowed for one fit, in weights x rows x epochs, grows more slowly than the rows do."""
    work = 1.3e9 * shape.effort * (shape.rows / 1000) ** (0.6 if shape.rows > 1000 else 1)
    return max(2, int(work / (weights * shape.rows)))


def most_bayes_units(shape: Shape) -> int:
    """The widest two layers for which a Bayesian fit costs about as much as one by Adam."""
    errors = shape.rows * shape.targets
    weights = (4e7 * shape.effort / (errors + 300)) ** 0.5 if errors <= 5000 else 0
    return max(units for units in range(11) if units * (shape.inputs + units + shape.targets + 2) <= weights)


def suits_levenberg(weights: int, shape: Shape) -> bool:
    """Whether a Levenberg-Marquardt step takes under about a tenth of a second."""
    return weights**2 * (shape.rows * shape.targets + weights) <= 3e9


def adam_space(shape: Shape, *, offer_bayes: bool) -> dict[str, Variable]:
    """Optimizers are drawn to the middle of the box, so the safest option of each choice sits there."""
    width = Integer(4, widest_layer(shape), log=True)
    fewest, most = epoch_range(shape)
    epochs = (max(2, fewest // 3), max(4, round(0.4 * most))) if shape.classify else (fewest, most)
    small = offer_bayes and most_bayes_units(shape) >= 3
    return {
        "hidden.0": width,
        "hidden.1": width,
        LAYERS: Integer(1, 3),
        "trainer": Choice(("adam", "adam", "adam", "bayes") if small else ("adam",)),
        "epochs": Integer(*epochs, log=True),
        "learning_rate": Real(2e-3, 0.06, log=True),
        "weight_decay": Real(0.03, 8.0, log=True) if shape.classify else Real(3e-3, 3.0, log=True),
        "pieces": Choice(piece_options(shape)),
    }


def general_starts(space: Mapping[str, Variable], shape: Shape) -> list[dict[str, Any]]:
    """The starts for the task, each moved to the nearest point of an `adam_space`."""
    starts = []
    for row in _CLASS_STARTS if shape.classify else _STARTS:
        wishes: dict[str, Any] = dict(zip((*_START_FIELDS, "target_transform"), row, strict=True))
        wishes["hidden.0"] = wishes["hidden.1"] = wishes["width"]
        starts.append({name: _nearest(name, space[name], wishes[name]) for name in wishes if name in space})
    return starts


def _nearest(name: str, variable: Variable, wish: Any) -> Any:
    if not isinstance(variable, Choice):
        return round(wish * variable.high) if name in ("hidden.0", "hidden.1", "epochs") else wish
    if name == "pieces":
        return max(option for option in variable.options if option <= wish)
    return wish if wish in variable.options else variable.options[0]


def as_settings(values: Mapping[str, Any], shape: Shape) -> dict[str, Any]:
    """A point of the space as a network's settings."""
    settings = {name: value for name, value in values.items() if not name.startswith("hidden.")}
    if "hidden.0" in values:
        depth = values.get(LAYERS, 2 if "hidden.1" in values else 1)
        settings["hidden"] = (values["hidden.0"], *[values.get("hidden.1")] * (depth - 1))
    if values.get("trainer") == "bayes":
        for unused in "epochs", "learning_rate", "weight_decay", "pieces":
            del settings[unused]
        settings["hidden"] = tuple(
            min(most_bayes_units(shape), 2 + units // 4) for units in settings["hidden"][:2]
        )
    return settings
