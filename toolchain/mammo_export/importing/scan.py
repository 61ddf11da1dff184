"""The images in a folder, and what their headers say."""

from dataclasses import dataclass, field
from pathlib import Path

from mammo_export.importing.draft import DraftManifest
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.progress import progress
from mammo_infer.domain.errors import InputError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.modality import Modality
from mammo_infer.domain.request import Request
from mammo_infer.images.decoding import decoding
from mammo_infer.images.dicom.facts import read_facts
from mammo_infer.images.dicom.file import read_header
from mammo_infer.images.dicom.tags import text
from mammo_infer.images.files import ImageFile
from mammo_infer.inputs.items import collect_items
from mammo_infer.modalities import modality_named
from mammo_infer.modalities.tags.common import check_tags


@dataclass(frozen=True)
class ScannedImage:
    path: Path
    relative: Path
    patient: str = ""
    accession: str = ""
    facts: Facts = field(default_factory=Facts)


def scan(folder: Path, draft: DraftManifest) -> list[ScannedImage]:
    """A DICOM file that `mammo-infer` would refuse by its tags is left out."""
    found = []
    for item in progress(collect_items([folder], Request())[0], "reading headers"):
        if item.problem:
            raise DataError(f"{item.path}: {item.problem}")
        try:
            found.append(_describe(item.path, item.path.relative_to(folder), modality_named(draft.modality)))
        except InputError as error:
            draft.leave_out(item.path, str(error))
    return found


def header_patient(path: Path) -> str:
    """Empty if the file names none."""
    try:
        return _describe(path, path, None).patient
    except InputError:
        return ""


def _describe(path: Path, relative: Path, modality: Modality | None) -> ScannedImage:
    with decoding():
        if (file := ImageFile(path)).format() != "DICOM":
            return ScannedImage(path, relative)
        header = read_header(file)
        check_tags(header, facts := read_facts(header), modality)
        return ScannedImage(path, relative, text(header, "PatientID"), text(header, "AccessionNumber"), facts)
