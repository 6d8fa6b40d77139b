"""The container of a model file: a zip of one JSON manifest, plain .npy arrays and their checksum."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from hybridopt.errors import HybridoptError, InputError
from hybridopt.files import PathLike, atomic_path
from hybridopt.i18n import tr
from hybridopt.protocols import Arrays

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
        raise HybridoptError(tr("The model is over the 2 GiB limit of a file. Use a smaller @ensemble."))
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
            raise InputError(tr(t"{path} unpacks to over the 2 GiB limit, or 64 MiB of manifest."))
        manifest = json.loads(_read(archive, _MANIFEST))
        if manifest.get("format") != FORMAT:
            raise ValueError("its manifest names another format")
        if (version := manifest["version"]) > FORMAT_VERSION:
            raise InputError(
                tr(t"{path} is from a newer hybridopt (format {version}). Upgrade hybridopt-toolkit.")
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
