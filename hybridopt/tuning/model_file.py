"""A trained model as a manifest and folders of arrays, and back. docs/model-file.md describes the file."""

import math
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from hybridopt.errors import HybridoptError, InputError, describe_exception
from hybridopt.files import TABLE_ENDINGS, PathLike
from hybridopt.protocols import Arrays, SurrogateModel
from hybridopt.registry import installed, registered_as, resolve
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.schema import Schema
from hybridopt.tuning.archive import Folders, read_archive, write_archive
from hybridopt.tuning.intervals import Calibration, NoiseModel
from hybridopt.tuning.member import Member
from hybridopt.tuning.simple import SimpleModel
from hybridopt.tuning.summary import TrainingSummary
from hybridopt.tuning.trained import TrainedModel

RUN_MODEL = "model.hybridopt"
_WHAT_TO_GIVE = "The model comes first: a .hybridopt file, or the folder that `hybridopt combine` wrote."


def save(model: TrainedModel, path: PathLike) -> Path:
    calibration = model.calibration
    manifest = {
        "columns": asdict(model.schema),
        "members": [_describe(member) for member in model.members],
        "level": model.level,
        "test_scores": model.test_scores,
        "about": model.about,
    }
    folders: dict[str, Arrays] = {
        "summary": {part.name: getattr(model.summary, part.name) for part in fields(model.summary)},
        "calibration": {k: v for k, v in vars(calibration).items() if isinstance(v, np.ndarray)},
        "targets": {} if model.limits is None else {"limits": model.limits},
    }
    members = {f"members/{number}": member for number, member in enumerate(model.members)}
    for folder, member in (members | ({"noise": calibration.noise} if calibration.noise else {})).items():
        folders |= {
            f"{folder}/pipeline": member.pipeline.arrays(),
            f"{folder}/model": member.predictor.arrays(),
        }
    write_archive(path, manifest, folders)
    return Path(path)


def _describe(member: Member) -> dict[str, Any]:
    share = {"weight": member.weight, "replicate": member.replicate}
    if isinstance(member.model, SimpleModel):
        return {"simple": member.model.name, **share}
    plugin = registered_as("model", member.model)
    if plugin is None:
        raise InputError(
            f"{type(member.model).__name__} is not an installed plugin, so a saved model could not be opened "
            "again. Package it (hybridopt plugin new), or keep the model by your own means."
        )
    return {"plugin": plugin.name, "plugin_format": member.model.format_version, **share}


def load(path: PathLike) -> TrainedModel:
    """Open a saved model, or that of a run's or a comparison's folder. Nothing in it is unpickled or run."""
    if not Path(path).is_file():
        inside = (Path(path) / name for name in (RUN_MODEL, "winner.hybridopt"))
        if not (found := next(filter(Path.is_file, inside), None)):
            unfinished = " An unfinished run has none: run its command again." * Path(path).is_dir()
            raise InputError(f"There is no model file at '{path}'. {_WHAT_TO_GIVE}{unfinished}")
        path = found
    try:
        model = _build(*read_archive(path), path)
        _try_out(model)
    except HybridoptError, PermissionError:
        raise
    except Exception as error:  # a damaged file can fail anywhere, in a plugin too
        if Path(path).suffix.lower() in TABLE_ENDINGS:
            raise InputError(f"{path} is a table, not a hybridopt model. {_WHAT_TO_GIVE}") from None
        raise InputError(
            f"{path} is not a hybridopt model, or it was cut off or altered ({describe_exception(error)})."
        ) from error
    return model


def _build(manifest: dict[str, Any], folders: Folders, path: PathLike) -> TrainedModel:
    schema = TypeAdapter(Schema).validate_python(manifest["columns"])
    summary = TrainingSummary(**folders["summary"])
    if summary.low.shape != (schema.feature_count,):
        raise ValueError("its columns do not match its arrays")

    def pipeline_in(folder: str, features: int) -> Pipeline:
        if folders[f"{folder}/pipeline"]["feature_count"] != features:
            raise ValueError("a pipeline does not match its columns")
        return Pipeline.from_arrays(folders[f"{folder}/pipeline"])

    members = []
    for number, entry in enumerate(manifest["members"]):
        model, version = _model_of(entry, path), entry.get("plugin_format", 1)
        pipeline = pipeline_in(f"members/{number}", schema.feature_count)
        predictor = model.restore(folders.get(f"members/{number}/model", {}), version)
        members.append(Member(model, pipeline, predictor, float(entry["weight"]), entry["replicate"]))
    noise = None
    if "noise/model" in folders:
        pipeline = pipeline_in("noise", schema.feature_count + len(schema.targets))
        noise = NoiseModel.member(pipeline, folders["noise/model"])
    calibration = {"sides": np.ones((2, len(schema.targets)))} | folders[
        "calibration"
    ]  # format 1 has no sides
    return TrainedModel(
        schema=schema,
        members=tuple(members),
        calibration=Calibration(**calibration, noise=noise),
        summary=summary,
        level=float(manifest["level"]),
        about=manifest["about"],
        limits=folders.get("targets", {}).get("limits"),
        test_scores=TypeAdapter(dict[str, dict[str, float | None]]).validate_python(
            manifest.get("test_scores", {})
        ),
    )


def _model_of(entry: dict[str, Any], path: PathLike) -> SurrogateModel:
    if "simple" in entry:
        return SimpleModel(name=entry["simple"])
    name = entry["plugin"]
    if ("model", name) not in installed().offers and name not in installed().failures:
        raise InputError(f"{path} needs the model plugin '{name}', which is not installed.")
    model = resolve("model", name)
    if entry["plugin_format"] > model.format_version:
        raise InputError(f"{path} was written by a newer version of the plugin '{name}'. Upgrade the plugin.")
    return model


def _try_out(model: TrainedModel) -> None:
    """One prediction shows that the parts fit together."""
    if not math.isclose(sum(member.weight for member in model.members), 1):
        raise ValueError("the members' weights do not sum to 1")
    try:
        typical = np.nan_to_num(model.summary.median).reshape(1, len(model.schema.features))
        model.summary.outside(typical)
        predicted = model.predict_interval(np.vstack([typical, typical * np.nan]))[0][:1]
    except HybridoptError as error:
        raise ValueError(str(error)) from error
    if not np.isfinite(predicted).all():
        raise ValueError("it predicts NaN")
