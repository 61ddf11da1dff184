"""The `mammo-export explain` command."""

from pathlib import Path
from typing import Any

import click

from mammo_export.commands.errors import reporting_errors
from mammo_infer.commands.lesion_options import lesion_options, lesion_request

_file = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("bundle")
@click.argument("image", required=False, type=_file)
@lesion_options
@click.option(
    "--data", multiple=True, type=_file, metavar="MANIFEST", help="Measure the maps on its test rows instead."
)
@click.option(
    "--samples", type=click.IntRange(30, 100_000), default=500, show_default=True, help="LIME's, for a lesion."
)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write to.")
def explain(bundle: str, image: Path | None, data: tuple[Path, ...], samples: int, out: Path, **options: Any) -> None:
    """Draw Grad-CAM, LIME and the head's contributions, for the given lesion of IMAGE or for each that is found.

    With --data, measure how often the maps' peaks fall on the lesion. BUNDLE is a shipped name, a bundle's folder or
    its run's.
    """
    if bool(image) == bool(data) or (data and any(options.values())):
        raise click.UsageError("Give either IMAGE, with any box and descriptors, or --data.")
    with reporting_errors():
        from mammo_export.data.subjects import rows_to_test
        from mammo_export.explaining.explainer import Explainer
        from mammo_export.explaining.pictures import explain_image
        from mammo_export.explaining.pointing import measure_pointing
        from mammo_export.workspace.opening import open_bundle

        request, explainer = lesion_request(options), Explainer(bundle, samples)
        out.mkdir(parents=True, exist_ok=True)
        if image:
            click.echo(explain_image(explainer, image, request, out))
        else:
            click.echo(measure_pointing(explainer, rows_to_test(list(data), open_bundle(bundle))[0], out))
