"""`hybridopt export`."""

import click

from hybridopt.cli import display
from hybridopt.cli.shared import json_option, print_json
from hybridopt.i18n import shown, tr

_FORMATS = click.Choice(["onnx", "python", "matlab", "xlsx"], case_sensitive=False)


@click.command()
@click.argument("model")
@click.option("--format", "form", type=_FORMATS, help="Default: by the ending of --out.")
@click.option("--out", metavar="FILE", help="An .onnx, .py, .m or .xlsx file. Default: predict_model.*")
@click.option("--overwrite", is_flag=True, help="Replace --out if it exists.")
@json_option
def command(model: str, form: str | None, out: str | None, overwrite: bool, as_json: bool) -> None:
    """Write MODEL, a model file or the folder of a run, as one file that predicts without hybridopt.

    The file takes raw inputs, and includes the scaling, the encodings and the whole ensemble.
    """
    from hybridopt.exporters import export
    from hybridopt.exporters.model_graph import export_warnings, raw_columns, series_rules
    from hybridopt.trained.model import load

    display.show_log()
    trained = load(model)
    path = export(trained, form, out, overwrite=overwrite)
    inputs = [column.name for column in raw_columns(trained.schema)]
    display.show_notes(warnings := export_warnings(trained))
    if as_json:
        names = {"inputs": inputs, "targets": trained.targets, "outputs": trained.output_names}
        print_json({"out": str(path), **names, "notes": shown(warnings)})
        return
    usage = {
        ".onnx": tr("Give it X (float64) and any categories (text). Its metadata lists their columns."),
        ".py": tr("Import it, and call predict(data) with a DataFrame, a dict of columns or a list of rows."),
        ".m": tr(t"Use it as: Y = {path.stem}(X), with one sample in each row of X."),
        ".xlsx": tr("Type or paste the inputs into its sheet Predict."),
    }
    probabilities = {
        ".onnx": tr("The output label is the class, and Y holds the probabilities."),
        ".py": tr("predict_proba(data) gives the probabilities."),
        ".m": tr(t"[Y, P] = {path.stem}(X) gives the probabilities too."),
    }
    size = path.stat().st_size / 1000
    display.show(tr(t"Wrote {path} ({size:,.0f} kB)"))
    display.show_paragraph(tr(t"Inputs, in order: {inputs:listed}"))
    display.show(usage[path.suffix.lower()])
    if trained.schema.classes and path.suffix.lower() in probabilities:
        display.show(probabilities[path.suffix.lower()])
    for rule in series_rules(trained.schema, several=path.suffix.lower() in (".py", ".m")):
        display.show_paragraph(rule)
