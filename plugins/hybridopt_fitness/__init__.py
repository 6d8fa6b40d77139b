"""The ways to judge a candidate model."""

from hybridopt import Plugin, hookimpl


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    kinds = "hybridopt_fitness.kinds"
    return [
        Plugin("fitness", "cv", "Validation error, averaged over K folds", f"{kinds}:CrossValidation"),
        Plugin("fitness", "holdout", "Validation error on one held-out part", f"{kinds}:Holdout"),
        Plugin(
            "fitness", "train", "Training error, as in the weight-search papers", f"{kinds}:TrainingError"
        ),
        Plugin("fitness", "blend", "A weighted sum of training and validation error", f"{kinds}:Blend"),
    ]
