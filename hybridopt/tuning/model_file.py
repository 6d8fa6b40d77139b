"""The model file: a zip of one JSON manifest and plain .npy arrays. docs/model-file.md describes it."""

import io
import json
import math
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from hybridopt.errors import HybridoptError, InputError, describe_exception
from hybridopt.files import PathLike, atomic_path
from hybridopt.nets import Network
from hybridopt.protocols import Arrays
from hybridopt.registry import installed, registered_as, resolve
from hybridopt.settings import settings_of
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.schema import Schema
from hybridopt.tuning.intervals import Calibration, NoiseModel
from hybridopt.tuning.member import Member
from hybridopt.tuning.summary import TrainingSummary
from hybridopt.tuning.trained import TrainedModel

FORMAT = "hybridopt-model"
FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2 * 2**30
_MAX_MANIFEST_BYTES = 2**26
_MANIFEST = "manifest.json"


def save(model: TrainedModel, path: PathLike) -> Path:
    calibration = model.calibration
    folders: dict[str, Arrays] = {
        "summary": vars(model.summary),
        "calibration": {"scores": calibration.scores, "typical_root": calibration.typical_root},
    }
    members = {f"members/{number}": member for number, member in enumerate(model.members)}
    for folder, member in (members | ({"noise": calibration.noise} if calibration.noise else {})).items():
        folders |= {
            f"{folder}/pipeline": member.pipeline.arrays(),
            f"{folder}/model": member.predictor.arrays(),
        }
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "columns": asdict(model.schema),
        "members": [_describe(member) for member in model.members],
        "level": model.level,
        "about": model.about,
    }
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def add(name: str, content: bytes) -> None:  # ZipInfo's fixed date makes equal models equal files
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)

        add(_MANIFEST, json.dumps(manifest, indent=1, ensure_ascii=False).encode())
        for folder, arrays in folders.items():
            for name, array in arrays.items():
                buffer = io.BytesIO()
                np.save(buffer, array, allow_pickle=False)
                add(f"{folder}/{name}.npy", buffer.getvalue())
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise HybridoptError(
                "The model is over the 2 GiB limit of a model file. Use a smaller --ensemble."
            )
    return Path(path)


def _describe(member: Member) -> dict[str, Any]:
    plugin = registered_as("model", member.model)
    if plugin is None:
        raise InputError(
            f"{type(member.model).__name__} is not an installed plugin, so a saved model could not be opened "
            "again. Package it (hybridopt plugin new), or keep the model by your own means."
        )
    return {
        "plugin": plugin.name,
        "plugin_format": member.model.format_version,
        "settings": settings_of(member.model, given_only=True),
        "weight": member.weight,
        "replicate": member.replicate,
    }


def load(path: PathLike) -> TrainedModel:
    """Open a saved model. Nothing in the file is unpickled or run."""
    if not Path(path).is_file():
        inside = Path(path) / "model.hybridopt"
        if not inside.is_file():
            raise InputError(f"There is no model file at {path}.")
        path = inside
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _manifest(archive, path)
            model = _build(manifest, _folders(archive), path)
        _try_out(model)
    except HybridoptError:
        raise
    except Exception as error:  # a damaged file can fail anywhere, in a plugin too
        raise InputError(
            f"{path} is not a hybridopt model, or it was cut off or altered ({describe_exception(error)})."
        ) from error
    return model


def _manifest(archive: zipfile.ZipFile, path: PathLike) -> dict[str, Any]:
    unpacked = sum(entry.file_size for entry in archive.infolist())
    if unpacked > MAX_UNPACKED_BYTES or archive.getinfo(_MANIFEST).file_size > _MAX_MANIFEST_BYTES:
        raise InputError(
            f"{path} unpacks to more than the 2 GiB limit of a model file, or 64 MiB of manifest."
        )
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != FORMAT:
        raise ValueError("its manifest names another format")
    if manifest["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} was written by a newer hybridopt (model format {manifest['version']}; this one reads "
            f"up to {FORMAT_VERSION}). Upgrade hybridopt-toolkit to open it."
        )
    return manifest


def _folders(archive: zipfile.ZipFile) -> dict[str, dict[str, np.ndarray]]:
    folders: dict[str, dict[str, np.ndarray]] = {}
    for entry in archive.namelist():
        if entry.endswith(".npy"):
            folder, _, name = entry.removesuffix(".npy").rpartition("/")
            content = archive.read(entry)  # checks the CRC
            array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
            folders.setdefault(folder, {})[name] = array
    return folders


def _build(
    manifest: dict[str, Any], folders: dict[str, dict[str, np.ndarray]], path: PathLike
) -> TrainedModel:
    members = []
    for number, entry in enumerate(manifest["members"]):
        name, version = entry["plugin"], entry["plugin_format"]
        if ("model", name) not in installed().offers and name not in installed().failures:
            raise InputError(f"{path} needs the model plugin '{name}', which is not installed.")
        model = resolve("model", name)
        if version > model.format_version:
            raise InputError(
                f"{path} was written by a newer version of the plugin '{name}'. Upgrade the plugin."
            )
        pipeline = Pipeline.from_arrays(folders[f"members/{number}/pipeline"])
        predictor = model.restore(folders.get(f"members/{number}/model", {}), version)
        members.append(Member(model, pipeline, predictor, float(entry["weight"]), entry["replicate"]))
    noise = None
    if "noise/model" in folders:
        noise = NoiseModel.member(
            Pipeline.from_arrays(folders["noise/pipeline"]), Network.from_arrays(folders["noise/model"])
        )
    return TrainedModel(
        schema=TypeAdapter(Schema).validate_python(manifest["columns"]),
        members=tuple(members),
        calibration=Calibration(
            folders["calibration"]["scores"], folders["calibration"]["typical_root"], noise
        ),
        summary=TrainingSummary(**folders["summary"]),
        level=float(manifest["level"]),
        about=manifest["about"],
    )


def _try_out(model: TrainedModel) -> None:
    """One prediction shows that the parts fit together."""
    if not math.isclose(sum(member.weight for member in model.members), 1):
        raise ValueError("the members' weights do not sum to 1")
    try:
        typical = np.nan_to_num(model.summary.median).reshape(1, len(model.schema.features))
        model.summary.outside(typical)
        predicted = model.predict_interval(typical)[0]
    except HybridoptError as error:
        raise ValueError(str(error)) from error
    if not np.isfinite(predicted).all():
        raise ValueError("it predicts NaN")
