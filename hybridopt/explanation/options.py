"""What `explain` can be asked. The library's keywords and the CLI's flags both come from this record."""

from hybridopt.options import ReadOptions
from hybridopt.settings import setting


class ExplainOptions(ReadOptions):
    """How much `explain` computes."""

    rows: int | None = setting(
        default=None,
        ge=10,
        le=100_000,
        description="Most rows to use, drawn at random. Default: 100 to 2,000, by the model's size.",
    )
    repeats: int = setting(default=5, ge=2, le=100, description="Shuffles of each input.")
    shapley: bool = setting(default=False, description="Add Shapley values per row. Needs the shap package.")
    shapley_rows: int = setting(default=100, ge=1, le=100_000, description="Most rows to get Shapley values.")
    seed: int = setting(default=0, ge=0, description="The same model, data and seed give the same result.")
    jobs: int | None = setting(
        default=None, ge=1, le=1024, description="Cores to use; the result is the same. Default: all."
    )
