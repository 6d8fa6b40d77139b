"""What `design` can be asked. The library's keywords and the CLI's flags both come from this record."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from hybridopt.settings import Settings, setting

MAX_GOALS, MAX_CANDIDATES = 3, 100


def _as_texts(value: Any) -> Any:
    """A text, a list of texts, or a dict such as {"age": 28, "cement": (150, 400)}, as the CLI's texts."""
    if isinstance(value, Mapping):
        return tuple(f"{name}={_as_text(each)}" for name, each in value.items())
    return () if value is None else (value,) if isinstance(value, str) else value


def _as_text(value: Any) -> str:
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return str(value)
    if any(isinstance(part, str) for part in value):
        return ",".join('"' + str(part).replace('"', '""') + '"' for part in value)
    return ":".join("" if end is None else str(end) for end in value)


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


class DesignOptions(Settings):
    """The goals, the limits, and how hard to search."""

    maximize: Texts = setting(
        default=(),
        description="A goal to raise: a target, a class's probability as 'P(good)', or an expression.",
    )
    minimize: Texts = setting(
        default=(), description="A goal to lower. It may have a name: 'cost = 0.1*cement + 0.05*slag'."
    )
    match: Texts = setting(default=(), description="A goal to bring to a value, such as strength=40.")
    fix: Texts = setting(default=(), description="Hold an input at a value, such as age=28.")
    bound: Texts = setting(
        default=(), description="Limit an input: cement=150:400, cement=:400, or binder=lime,gypsum."
    )
    where: Texts = setting(
        default=(), description="A constraint, such as 'water/cement <= 0.6' or 'a + b + c = 100'."
    )
    integer: Texts = setting(default=(), description="An input that must be a whole number.")
    continuous: Texts = setting(
        default=(), description="An input that may take fractions, though the data holds only whole numbers."
    )
    extrapolate: bool = setting(
        default=False, description="Also search where the training data gives no support."
    )
    candidates: int | None = setting(
        default=None,
        ge=1,
        le=MAX_CANDIDATES,
        description="How many to return. Default: 5, or 12 for several goals.",
    )
    explore: int | None = setting(
        default=None,
        ge=1,
        le=MAX_CANDIDATES,
        description="Propose this many experiments instead, trading predicted gain against uncertainty.",
    )
    level: float | None = setting(
        default=None,
        gt=0,
        lt=1,
        description="Coverage of the intervals, such as 0.95. Default: as in training.",
    )
    budget: int | None = setting(
        default=None,
        ge=100,
        le=1_000_000,
        description="Predictions to spend. Default: by the inputs and goals.",
    )
    seed: int = setting(default=0, ge=0, description="The same model, options and seed give the same result.")
