"""The `quantize` command."""

from pathlib import Path

import click

from mammo_export.commands.errors import reporting_errors
from mammo_export.commands.options import data_option, feeding_options, folder_path, more_data_argument
from mammo_infer.domain.text import printable
from mammo_infer.modalities import DEFAULT_MODALITY, MODALITIES


@click.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--takes", required=True, type=click.Choice(["lesion", "image"]), help="What the model looks at.")
@feeding_options(required=True)
@data_option
@more_data_argument
@click.option("--out", required=True, type=folder_path, help="The run's folder. Give it again to resume.")
@click.option("--modality", type=click.Choice(MODALITIES), default=DEFAULT_MODALITY, show_default=True)
@click.option(
    "--float-share", type=click.FloatRange(0, 1), help="The most of its work to keep in float.  [default: 0.25]"
)
def quantize(
    model: Path,
    takes: str,
    mean: tuple[float, ...],
    std: tuple[float, ...],
    context: float | None,
    size: tuple[int, int] | None,
    malignant_class: int | None,
    data: tuple[Path, ...],
    more_data: tuple[Path, ...],
    out: Path,
    modality: str,
    float_share: float | None,
) -> None:
    """Make a calibrated int8 bundle, OUT/bundle, and a report of a model that was trained elsewhere.

    MODEL is an ONNX, Keras or float TFLite file. A single output is the malignancy logit, unless the graph ends in a
    sigmoid. The manifests' test rows are not read.
    """
    if context and takes == "image":
        raise click.UsageError("--context is for --takes lesion.")
    with reporting_errors():
        from mammo_export.data.cases import read_cases
        from mammo_export.outside.files import read_model
        from mammo_export.outside.model import Usage
        from mammo_export.runner.launch import launch
        from mammo_export.stages.quantizing import plan_quantizing
        from mammo_export.workspace.files import read_json
        from mammo_export.workspace.publishing import publish
        from mammo_export.workspace.run_folder import claim

        outside = read_model(model, Usage(mean, std, context, malignant_class), size)
        planned, mode = plan_quantizing(
            outside, read_cases([*data, *more_data]), takes == "image", modality, float_share
        )
        with claim(out) as work:
            launch([planned], [mode], work, None)
            publish(planned.folders, work)
        results = read_json(out / "quantization.json")
    click.echo(f"Finished. The bundle is {out / 'bundle'}, and the report is {out / 'quantization.html'}")
    exact, int8 = (results["forms"][name] for name in ("float", "int8"))
    click.echo(
        f"On {results['patients']} held-out patients, the AUC is {exact['auc']['value']:.3f} in float and "
        f"{int8['auc']['value']:.3f} in int8. {int8['count'] - int8['labels_changed']} of {int8['count']} labels agree."
    )
    if warning := results["imported"]["warning"]:
        click.secho(f"\nWARNING: {printable(warning)}", err=True, fg="red", bold=True)
