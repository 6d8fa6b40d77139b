"""A trained model as a manifest and folders of arrays, and back. docs/model-file.md describes the file."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from hybridopt.errors import HybridoptError, InputError, describe_exception
from hybridopt.files import TABLE_ENDINGS, PathLike, atomic_path
from hybridopt.i18n import tr
from hybridopt.predictors.baselines import SimpleModel
from hybridopt.predictors.member import Member
from hybridopt.protocols import Arrays, SurrogateModel
from hybridopt.registry import installed, registered_as, resolve
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.schema import Schema
from hybridopt.tasks.intervals import Calibration, NoiseModel
from hybridopt.trained.domain import Domain
from hybridopt.trained.model import TrainedModel

FORMAT = "hybridopt-model"
FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 2 * 2**30
_MAX_MANIFEST_BYTES = 2**26
_MANIFEST = "manifest.json"
_CHECKSUM = "checksum"

Folders = dict[str, dict[str, np.ndarray]]


def write_archive(path: PathLike, manifest: Mapping[str, Any], folders: Mapping[str, Arrays]) -> None:
    """Write the file whole or not at all. Equal contents give equal bytes."""
    manifest = {"format": FORMAT, "version": FORMAT_VERSION, **manifest}
    entries = {_MANIFEST: json.dumps(manifest, indent=1, ensure_ascii=False).encode()}
    for folder, arrays in folders.items():
        entries |= {f"{folder}/{name}.npy": _packed(array) for name, array in arrays.items()}
    entries[_CHECKSUM] = _checksum(entries)
    if _too_large({name: len(content) for name, content in entries.items()}):
        raise HybridoptError(
            tr("The model is over the 2 GiB limit of a model file. Use a smaller @ensemble.")
        )
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in entries.items():  # a ZipInfo has a fixed date
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_archive(path: PathLike) -> tuple[dict[str, Any], Folders]:
    """Raises InputError for a file that is too large or too new, and whatever fits for a damaged one."""
    with zipfile.ZipFile(path) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        if _MANIFEST not in sizes:
            raise ValueError(f"it has no {_MANIFEST}")
        if _too_large(sizes):
            raise InputError(
                tr(t"{path} unpacks to more than the 2 GiB limit of a model file, or 64 MiB of manifest.")
            )
        manifest = json.loads(_read(archive, _MANIFEST))
        if manifest.get("format") != FORMAT:
            raise ValueError("its manifest names another format")
        if manifest["version"] > FORMAT_VERSION:
            raise InputError(
                tr(
                    t"{path} was written by a newer hybridopt (model format {manifest['version']}; this one "
                    t"reads up to {FORMAT_VERSION}). Upgrade hybridopt-toolkit to open it."
                )
            )
        entries = {name: _read(archive, name) for name in sizes if not name.endswith("/")}
    if entries.pop(_CHECKSUM, None) != _checksum(entries):
        raise ValueError("its checksum does not match its contents")
    folders: Folders = {}
    for entry in [name for name in entries if name.endswith(".npy")]:
        folder, _, name = entry.removesuffix(".npy").rpartition("/")
        folders.setdefault(folder, {})[name] = _unpacked(entries.pop(entry))
    return manifest, folders


def _too_large(sizes: Mapping[str, int]) -> bool:
    return sum(sizes.values()) > MAX_UNPACKED_BYTES or sizes[_MANIFEST] > _MAX_MANIFEST_BYTES


def _checksum(entries: Mapping[str, bytes]) -> bytes:
    """A zip's own CRCs miss an edit after which the file was zipped again."""
    lines = (f"{hashlib.sha256(entries[name]).hexdigest()}  {name}\n" for name in sorted(entries))
    return hashlib.sha256("".join(lines).encode()).hexdigest().encode()


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more is unpacked than the entry declares; zipfile can promise that only for these two methods."""
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is packed by another method")
    with archive.open(entry) as content:
        return content.read(entry.file_size)


def _packed(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, np.asarray(array), version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def _unpacked(content: bytes) -> np.ndarray:
    """NumPy allocates whatever shape a header declares, so that is checked first."""
    buffer = io.BytesIO(content)
    if np.lib.format.read_magic(buffer) != (1, 0):
        raise ValueError("an array is in another version of the .npy format")
    shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
    if dtype.hasobject:
        raise ValueError("an array holds Python objects")
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize != len(content) - buffer.tell():
        raise ValueError("an array's declared shape does not match its size")
    buffer.seek(0)
    return np.lib.format.read_array(buffer, allow_pickle=False)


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
        "summary": {part.name: getattr(model.domain, part.name) for part in fields(model.domain)},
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
            tr(
                t"{type(member.model).__name__} is not an installed plugin, so a saved model could not be opened "
                t"again. Package it (hybridopt plugin new), or keep the model by your own means."
            )
        )
    return {"plugin": plugin.name, "plugin_format": member.model.format_version, **share}


def load(path: PathLike) -> TrainedModel:
    """Open a saved model, or that of a run's or a comparison's folder. Nothing in it is unpickled or run."""
    if not Path(path).is_file():
        inside = (Path(path) / name for name in (RUN_MODEL, "winner.hybridopt"))
        if not (found := next(filter(Path.is_file, inside), None)):
            unfinished = " An unfinished run has none: run its command again." * Path(path).is_dir()
            raise InputError(tr(t"There is no model file at '{path}'. {_WHAT_TO_GIVE}{unfinished}"))
        path = found
    try:
        model = _build(*read_archive(path), path)
        _try_out(model)
    except HybridoptError, PermissionError:
        raise
    except Exception as error:  # a damaged file can fail anywhere, in a plugin too
        if Path(path).suffix.lower() in TABLE_ENDINGS:
            raise InputError(tr(t"{path} is a table, not a hybridopt model. {_WHAT_TO_GIVE}")) from None
        raise InputError(
            tr(
                t"{path} is not a hybridopt model, or it was cut off or altered ({describe_exception(error)})."
            )
        ) from error
    return model


def _build(manifest: dict[str, Any], folders: Folders, path: PathLike) -> TrainedModel:
    schema = TypeAdapter(Schema).validate_python(manifest["columns"])
    summary = Domain(**folders["summary"])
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
        domain=summary,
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
        raise InputError(tr(t"{path} needs the model plugin '{name}', which is not installed."))
    model = resolve("model", name)
    if entry["plugin_format"] > model.format_version:
        raise InputError(
            tr(t"{path} was written by a newer version of the plugin '{name}'. Upgrade the plugin.")
        )
    return model


def _try_out(model: TrainedModel) -> None:
    """One prediction shows that the parts fit together."""
    if not math.isclose(sum(member.weight for member in model.members), 1):
        raise ValueError("the members' weights do not sum to 1")
    try:
        typical = np.nan_to_num(model.domain.median).reshape(1, len(model.schema.features))
        model.domain.outside(typical)
        predicted = model.predict_interval(np.vstack([typical, typical * np.nan]))[0][:1]
    except HybridoptError as error:
        raise ValueError(str(error)) from error
    if not np.isfinite(predicted).all():
        raise ValueError("it predicts NaN")
