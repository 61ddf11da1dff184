"""The image that a report is about, and what the report takes over from it."""

from copy import deepcopy
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset

from mammo_infer.errors import InputError
from mammo_infer.facts import Facts
from mammo_infer.images.dicom import check_inflated_size
from mammo_infer.images.dicom_facts import read_facts, sop_class
from mammo_infer.images.dicom_scope import is_breast_image
from mammo_infer.images.dicom_tags import numbers, text
from mammo_infer.images.errors import decoding
from mammo_infer.images.formats import detect_format
from mammo_infer.images.own_output import MANUFACTURER, OVERLAY, REPORT, derived_uid, series_uid
from mammo_infer.result import Result

# Present in every object, if only empty; and copied if they are there. A PACS matches by both.
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_OPTIONAL = ("SpecificCharacterSet", "IssuerOfPatientID", "StudyDescription")
_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
_SERIES = {REPORT: (9001, "RESEARCH mammo-edge report"), OVERLAY: (9002, "RESEARCH mammo-edge overlay")}


@dataclass(frozen=True)
class Source:
    header: Dataset
    facts: Facts
    is_breast: bool

    @classmethod
    def read(cls, path: Path) -> "Source | None":
        """None unless it is a DICOM object with enough of a header to name its study and itself."""
        try:
            with decoding():
                if detect_format(path) != "DICOM":
                    return None
                check_inflated_size(path)
                header = pydicom.dcmread(path, force=True, stop_before_pixels=True, defer_size="1 MB")
                if not (sop_class(header) and all(text(header, keyword) for keyword in _UIDS)):
                    return None
                return cls(header, facts := read_facts(header), is_breast_image(header, facts))
        except InputError:
            return None

    def stand_in(self) -> Dataset:
        """Its UIDs and no patient. highdicom refuses the malformed names and dates that real files have."""
        evidence = Dataset()
        for keyword in (*_REQUIRED, *_UIDS):
            setattr(evidence, keyword, self.header.get(keyword) if keyword in _UIDS else None)
        evidence.SOPClassUID = sop_class(self.header)
        return evidence

    def identity(self, kind: str, result: Result) -> dict[str, Any]:
        """highdicom's arguments. Another answer for the same image is another instance, or the PACS would drop it."""
        answer = replace(result, path="", overlay=None, columns=None, notes=(), sr=None).to_dict()
        [number, *_] = numbers(self.header, "InstanceNumber") or [1]
        return {
            "series_instance_uid": series_uid(self.header, kind),
            "sop_instance_uid": derived_uid(text(self.header, "SOPInstanceUID"), kind, answer),
            "series_number": _SERIES[kind][0],
            "series_description": _SERIES[kind][1],
            "instance_number": min(max(int(number), 1), 2**31 - 1),
            "manufacturer": MANUFACTURER,
            "manufacturer_model_name": "mammo-infer",
            "software_versions": version("mammo-edge"),
        }

    def adopt(self, made: Dataset) -> Dataset:
        """Give it the patient and the study exactly as the source has them, in the source's character set."""
        made.pop("SpecificCharacterSet", None)
        for keyword in (*_REQUIRED, *_OPTIONAL):
            if self.header.get(keyword):
                made.add(deepcopy(self.header[keyword]))
        made.ContentQualification = "RESEARCH"
        return made
