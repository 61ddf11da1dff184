"""The images in a folder, what their headers say, and whose they are."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pydicom

from mammo_export.errors import DataError
from mammo_export.importing.draft import Draft
from mammo_export.stage import progress
from mammo_infer.errors import InputError, UsageError
from mammo_infer.facts import Facts
from mammo_infer.images.dicom_facts import read_facts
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
        header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
        check_tags(header, facts := read_facts(header), modality)
        return Found(path, relative, text(header, "PatientID"), text(header, "AccessionNumber"), facts)


@dataclass(frozen=True)
class PatientRule:
    """How to tell an image's patient where no column does: by a pattern in its path, or else by its header."""

    pattern: str | None = None
    one_image_each: bool = False

    def patients(self, images: list[Found]) -> dict[Path, str]:
        patients = {image.path: self._patient(image) for image in images}
        if len(patients) > 1 and len(set(patients.values())) == len(patients) and not self.one_image_each:
            raise DataError(
                "every image has a patient id of its own, as after some anonymizers, so one patient's views could "
                "land on both sides of a split. Give --patient-pattern or, if it is true, --one-image-per-patient"
            )
        return patients

    def _patient(self, image: Found) -> str:
        name = image.relative.as_posix()
        if self.pattern:
            try:
                match = re.search(self.pattern, name)
            except re.error as error:
                raise UsageError(f"--patient-pattern is no regular expression: {error}") from error
            if not match or not (patient := match[match.lastindex or 0]):
                raise DataError(f"{name} does not match --patient-pattern")
            return patient
        if image.patient or self.one_image_each:
            return image.patient or name
        raise DataError(
            f"{name} names no patient. Give --patient-pattern, a regular expression that finds the id in that path; "
            "or a table with a patient column; or, if no patient has two images, --one-image-per-patient"
        )
