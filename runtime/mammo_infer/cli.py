"""The `mammo-infer` command. Heavy libraries are imported only once there is work to do."""

import json
import sys
from pathlib import Path

import click

from mammo_infer.descriptors import MARGINS, SHAPES, Descriptors
from mammo_infer.engines import ENGINES
from mammo_infer.errors import MammoError
from mammo_infer.reports.text import describe, notice


def _numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(number) for number in text.split(",")]
    except ValueError:
        raise click.BadParameter("give four numbers, such as 812,1420,240,228") from None


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--roi", metavar="X,Y,W,H", callback=_numbers, help="Judge the mass in this box, in pixels from the top left."
)
@click.option("--cropped", is_flag=True, help="Each image is already one lesion.")
@click.option("--shape", help=f"One or more of {', '.join(SHAPES).lower()}.")
@click.option("--margins", help=f"One or more of {', '.join(MARGINS).lower()}.")
@click.option("--density", help="Breast density, 1-4 or A-D.")
@click.option("--assessment", help="BI-RADS assessment, 0-6.")
@click.option("--subtlety", help="From 1 (subtle) to 5 (obvious).")
@click.option("--min-score", type=float, help="List masses from this finder confidence; 0 lists the ten best.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.option("--modality", type=click.Choice(["mammogram"]), default="mammogram", help="Picks the shipped bundle.")
@click.option("--model", "bundle", metavar="NAME|BUNDLE", help="A shipped bundle's name, or a bundle's folder.")
@click.option("--trust-bundle", is_flag=True, help="Run the bundle's compiled head, which is native code.")
@click.option("--engine", type=click.Choice(list(ENGINES)), default="litert", show_default=True)
@click.option("--threads", type=click.IntRange(1, 256), default=1, show_default=True)
@click.version_option(package_name="mammo-edge")
def main(
    inputs: tuple[Path, ...],
    roi: list[float] | None,
    cropped: bool,
    min_score: float | None,
    as_json: bool,
    modality: str,
    bundle: str | None,
    trust_bundle: bool,
    engine: str,
    threads: int,
    **described: str | None,
) -> None:
    """Find masses in mammograms, and estimate the chance that they are malignant.

    INPUT is a DICOM, PNG, JPEG, PGM or TIFF file, a folder, or a CSV or xlsx manifest. Descriptors need --roi or
    --cropped. Exit status: 0 all ok, 1 some input refused or unreadable, 2 bad usage.

    Research software, not a medical device. It does not look for calcifications.
    """
    import cv2

    from mammo_infer.inputs import Request, collect_jobs
    from mammo_infer.model import Model, check_request

    cv2.setNumThreads(threads)
    try:
        descriptors = Descriptors.parse(**described)
        box = check_request(roi, cropped, descriptors, min_score)
        jobs, skipped = collect_jobs(inputs, Request(box, cropped, descriptors, min_score))
        model = Model.load(bundle or modality, engine=engine, threads=threads, trust_bundle=trust_bundle)
    except MammoError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)

    statuses = set()
    for job in jobs:
        result = job.run(model)
        statuses.add(result.status)
        click.echo(json.dumps(result.to_dict()) if as_json else describe(result))
    if skipped:
        click.echo(f"Skipped {skipped} file(s) that are not images.", err=True)
    if "ok" in statuses:
        click.echo("\n" + notice(model.calibration.malignant_share), err=as_json)
    sys.exit(0 if statuses == {"ok"} else 1)
