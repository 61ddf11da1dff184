"""The `mammo-export import` commands."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mammo_export.commands.errors import reporting_errors
from mammo_infer.domain.errors import UsageError
from mammo_infer.modalities import DEFAULT_MODALITY, MODALITIES

if TYPE_CHECKING:
    from mammo_export.importing.draft import DraftManifest

_folder = click.Path(exists=True, file_okay=False, path_type=Path)


def _pairs(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[tuple[str, str]]:
    if any("=" not in value for value in values):
        raise click.BadParameter("write it as NAME=VALUE")
    return [(name.strip(), value.strip()) for name, _, value in (each.partition("=") for each in values)]


_patient_pattern = click.option(
    "--patient-pattern", metavar="REGEX", help="Finds the patient's id in an image's path, as its group."
)
_one_image = click.option("--one-image-per-patient", is_flag=True, help="No patient has two images.")


@click.group("import")
def importers() -> None:
    """Write a manifest from a data set as it is distributed."""


def _importer(fill: Callable[..., None]) -> click.Command:
    """Make a command of a function that fills a draft."""

    @wraps(fill)
    def command(
        out: Path, label: list[tuple[str, str]], deidentify: Path | None, modality: str, **options: Any
    ) -> None:
        with reporting_errors():
            if out.exists() or out.suffix.lower() != ".csv":
                raise UsageError(f"--out names a new .csv file, and {out} is not one")
            from mammo_export.importing.draft import DraftManifest
            from mammo_export.importing.finish import finish

            draft = DraftManifest({word.lower(): meaning.lower() for word, meaning in label}, modality)
            fill(draft, **options)
            click.echo(finish(draft, out, deidentify))

    made = importers.command()(command)
    made.params += [
        click.Option(["--out"], required=True, type=click.Path(path_type=Path), help="The manifest to write."),
        click.Option(
            ["--label"], multiple=True, callback=_pairs, metavar="WORD=LABEL", help="Map a label, or skip it."
        ),
        click.Option(
            ["--modality"],
            type=click.Choice(MODALITIES),
            default=DEFAULT_MODALITY,
            help="Leave out DICOM files of the other.",
            show_default=True,
        ),
        click.Option(
            ["--deidentify"],
            type=click.Path(file_okay=False, path_type=Path),
            help="List copies without identifying tags, written to this folder.",
        ),
    ]
    return made


@_importer
@click.argument("download", type=_folder)
@click.option("--tables", type=_folder, help="Where the case description CSVs are, if not in DOWNLOAD.")
@click.option("--lesions", type=click.Choice(["masses", "calcifications", "all"]), default="masses", show_default=True)
@click.option("--crops", is_flag=True, help="The cropped lesions, and not the mammograms with their masks.")
def cbis_ddsm(draft: "DraftManifest", download: Path, tables: Path | None, lesions: str, crops: bool) -> None:
    """CBIS-DDSM, as downloaded from TCIA, with its official split."""
    from mammo_export.importing.cbis import import_cbis

    import_cbis(draft, download, tables or download, lesions, crops)


@_importer
@click.argument("folder", type=_folder)
@click.option("--calcifications", is_flag=True, help="Keep these cases too.")
def mias(draft: "DraftManifest", folder: Path, calcifications: bool) -> None:
    """Mini-MIAS: Info.txt and its PGM files."""
    from mammo_export.importing.mias import import_mias

    import_mias(draft, folder, calcifications)


@_importer
@click.argument("folder", type=_folder)
@_patient_pattern
@_one_image
def folders(draft: "DraftManifest", folder: Path, patient_pattern: str | None, one_image_per_patient: bool) -> None:
    """A folder for each class, with any masks named IMAGE_mask."""
    from mammo_export.importing.folders import import_folders
    from mammo_export.importing.patients import PatientRule

    import_folders(draft, folder, PatientRule(patient_pattern, one_image_per_patient))


@_importer
@click.argument("sheet", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("images", type=_folder)
@click.option("--column", multiple=True, callback=_pairs, metavar="NAME=COLUMN", help="Such as label=Pathology.")
@click.option("--only", multiple=True, callback=_pairs, metavar="COLUMN=VALUE", help="Keep only such rows.")
@_patient_pattern
@_one_image
def table(draft: "DraftManifest", sheet: Path, images: Path, **options: Any) -> None:
    """A CSV, text or xlsx SHEET and a folder of IMAGES, joined on file name, or on patient or accession and side."""
    from mammo_export.importing.patients import PatientRule
    from mammo_export.importing.table import import_table

    rule = PatientRule(options["patient_pattern"], options["one_image_per_patient"])
    columns = {name.lower(): column for name, column in options["column"]}
    import_table(draft, sheet, images, columns, options["only"], rule)
