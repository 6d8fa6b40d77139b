"""A trained model in a form that runs without hybridopt."""

from importlib import import_module
from pathlib import Path

from hybridopt.errors import InputError, unknown_name
from hybridopt.exporters.model_graph import ModelGraph
from hybridopt.files import PathLike, require_free, write_bytes
from hybridopt.i18n import tr
from hybridopt.trained.model import TrainedModel, load

ENDINGS = {"onnx": ".onnx", "python": ".py", "matlab": ".m", "xlsx": ".xlsx"}


def export(
    model: TrainedModel | PathLike,
    format: str | None = None,
    path: PathLike | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write a model as one file that takes raw inputs and predicts without hybridopt.

    Parameters
    ----------
    model : TrainedModel or path
    format : {"onnx", "python", "matlab", "xlsx"}, optional
        By default the ending of `path` decides. A format that cannot hold the model raises InputError.
    path : path, default "predict_model" with the format's ending
    overwrite : bool, default False
        Replace the file if it exists.

    Returns
    -------
    Path
        The file that was written.
    """
    file, formats = Path(path or "predict_model"), {ending: name for name, ending in ENDINGS.items()}
    if format is None and (format := formats.get(file.suffix.lower())) is None:
        raise InputError(tr(t"The format is not clear. Set @format to one of: {formats.values():listed}."))
    if (ending := ENDINGS.get(format)) is None:
        raise unknown_name(tr("export format"), format, ENDINGS)
    file = file if file.suffix or file.is_dir() else file.with_suffix(ending)
    require_free(file, overwrite, inputs=[] if isinstance(model, TrainedModel) else [model])
    if file.suffix.lower() != ending:
        raise InputError(tr(t"The name of the {format} export must end in {ending}, unlike {file.name}."))
    graph = ModelGraph.of(model if isinstance(model, TrainedModel) else load(model), file.stem)
    write_bytes(file, import_module(f"{__name__}.{format}").render(graph))
    return file
