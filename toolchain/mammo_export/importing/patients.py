"""Whose an image is."""

import re
from dataclasses import dataclass
from pathlib import Path

from mammo_export.importing.scan import ScannedImage
from mammo_export.workspace.errors import DataError
from mammo_infer.domain.errors import UsageError


@dataclass(frozen=True)
class PatientRule:
    """How to tell an image's patient where no column does: by a pattern in its path, or else by its header."""

    pattern: str | None = None
    one_image_each: bool = False

    def patients(self, images: list[ScannedImage]) -> dict[Path, str]:
        patients = {image.path: self._patient(image) for image in images}
        if len(patients) > 1 and len(set(patients.values())) == len(patients) and not self.one_image_each:
            raise DataError(
                "every image has a patient id of its own, as after some anonymizers, so one patient's views could "
                "land on both sides of a split. Give --patient-pattern or, if it is true, --one-image-per-patient"
            )
        return patients

    def _patient(self, image: ScannedImage) -> str:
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
