"""The images in a folder, and what their headers say."""

from dataclasses import dataclass, field
from pathlib import Path

from mammo_export.errors import DataError
from mammo_export.importing.draft import Draft
from mammo_export.stage import progress
from mammo_infer.errors import InputError
from mammo_infer.facts import Facts
from mammo_infer.images.dicom_facts import read_facts
from mammo_infer.images.dicom_file import read_header
from mammo_infer.images.dicom_scope import check_tags
from mammo_infer.images.dicom_tags import text
from mammo_infer.images.errors import decoding
from mammo_infer.images.formats import detect_format
from mammo_infer.inputs import collect_jobs
from mammo_infer.request import Request


@dataclass(frozen=True)
class Found:
    path: Path
    relative: Path
    patient: str = ""
    accession: str = ""
    facts: Facts = field(default_factory=Facts)


def scan(folder: Path, draft: Draft) -> list[Found]:
    """A DICOM file that `mammo-infer` would refuse by its tags is left out."""
    found = []
    for job in progress(collect_jobs([folder], Request())[0], "reading headers"):
        if job.problem:
            raise DataError(f"{job.path}: {job.problem}")
        try:
            found.append(_describe(job.path, job.path.relative_to(folder), draft.modality))
        except InputError as error:
            draft.leave_out(job.path, str(error))
    return found


def header_patient(path: Path) -> str:
    """Empty if the file names none."""
    try:
        return _describe(path, path, None).patient
    except InputError:
        return ""


def _describe(path: Path, relative: Path, modality: str | None) -> Found:
    with decoding():
        if detect_format(path) != "DICOM":
            return Found(path, relative)
        header = read_header(path)
        check_tags(header, facts := read_facts(header), modality)
        return Found(path, relative, text(header, "PatientID"), text(header, "AccessionNumber"), facts)
