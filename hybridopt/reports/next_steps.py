"""The steps after a series' last row, as the terminal and the page show them."""

import pandas as pd

from hybridopt.i18n import tr
from hybridopt.reports.html import Grid
from hybridopt.trained.model import TrainedModel

MOST_STEPS_SHOWN = 200


def next_steps_grid(model: TrainedModel, frame: pd.DataFrame, level: float) -> Grid:
    """`frame` is that of the predictions. Each series comes whole, from its step 1 on."""
    schema, ahead = model.schema, frame[frame["steps_ahead"].notna()]
    group, time = ([one.name] if one and one.name in frame else [] for one in (schema.group, schema.time))
    time = [name for name in time if ahead[name].notna().any()]  # without a regular clock there are none
    names = [f"{target}_{end}" for target in model.targets for end in ("pred", "low", "high")]
    ahead = ahead.sort_values("steps_ahead", kind="stable")[[*group, "steps_ahead", *time, *names]]
    for name in group:
        ahead = ahead.iloc[pd.factorize(ahead[name])[0].argsort(kind="stable")]
    for name in *group, *time:
        ahead[name] = _as_text(ahead[name].infer_objects())
    percent, count = 100 * level, len(ahead)
    caption = tr(t"The next steps, with {percent:g}% intervals")
    if count > MOST_STEPS_SHOWN:
        caption = tr(t"{caption}: the first {MOST_STEPS_SHOWN} of {count:,} rows")
    return Grid(ahead.head(MOST_STEPS_SHOWN), caption)


def _as_text(cells: pd.Series) -> pd.Series:
    """Times keep all their digits, and dates lose a time of day that is always midnight."""
    if cells.dtype.kind == "f":
        return cells.map("{:.12g}".format, na_action="ignore").fillna("")
    return cells.astype(str).fillna("")
