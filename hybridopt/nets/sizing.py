"""How large a network, and how long a training, a search may try on a table of a given size."""

from hybridopt.protocols import Shape

_MAX_ENCODED_CELLS = 12_000_000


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
