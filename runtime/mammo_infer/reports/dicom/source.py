"""The image that a report is about, and what the report takes over from it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import Any

from pydicom import DataElement, Dataset, uid
from pydicom.datadict import dictionary_VR
from pydicom.tag import Tag

from mammo_infer.domain.errors import InputError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.result import Result
from mammo_infer.images.decoding import decoding
from mammo_infer.images.dicom.facts import read_facts, read_subject, sop_class
from mammo_infer.images.dicom.file import read_header
from mammo_infer.images.dicom.own_output import MANUFACTURER, OVERLAY, REPORT, derived_uid, series_uid
from mammo_infer.images.dicom.tags import numbers, text
from mammo_infer.images.files import ImageFile
from mammo_infer.modalities.tags.common import is_breast_image

# Present in every object, if only empty; and copied if they are there. A PACS matches by both.
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_OPTIONAL = ("SpecificCharacterSet", "IssuerOfPatientID", "StudyDescription")
_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
_SERIES = {REPORT: (9001, "RESEARCH mammo-edge report"), OVERLAY: (9002, "RESEARCH mammo-edge overlay")}


@dataclass(frozen=True)
class SourceImage:
    header: Dataset
    facts: Facts
    is_breast: bool
    inherited: list[DataElement]

    @classmethod
    def read(cls, file: ImageFile) -> "SourceImage | None":
        """None unless it is a DICOM object with enough of a header to name its study and itself.

        Call it before the analysis, which parses the text that a report must copy as it is stored.
        """
        # Damage further on must not cost the image its "Not analysed".
        attempts = (
            (file.dataset, read_facts),
            (partial(read_header, file), read_facts),
            (partial(read_header, file, Tag("InstanceNumber") + 1), read_subject),
        )
        for parse, find_facts in attempts:
            with suppress(InputError), decoding():
                if file.format() == "DICOM" and (found := cls._of(parse(), find_facts)):
                    return found
        return None

    @classmethod
    def _of(cls, header: Dataset, find_facts: Callable[[Dataset], Facts]) -> "SourceImage | None":
        inherited = [_as_stored(header, keyword) for keyword in (*_REQUIRED, *_OPTIONAL) if keyword in header]
        if not (sop_class(header) and all(text(header, keyword) for keyword in _UIDS)):
            return None
        return cls(header, facts := find_facts(header), is_breast_image(header, facts), inherited)

    def stand_in(self) -> Dataset:
        """Its UIDs alone. highdicom refuses real files' malformed names, and retired and private classes."""
        evidence = Dataset()
        for keyword in _REQUIRED:
            setattr(evidence, keyword, None)
        for keyword in _UIDS:
            value = self.header.get(keyword)
            setattr(evidence, keyword, value if isinstance(value, str) else self.header[keyword][0])
        evidence.SOPClassUID = uid.UltrasoundMultiFrameImageStorage
        return evidence

    def identity(self, kind: str, result: Result) -> dict[str, Any]:
        """highdicom's arguments. Another answer or patient is another instance, or a PACS would drop it."""
        answer = replace(result, path="", overlay=None, columns=None, notes=(), sr=None).to_dict()
        [number, *_] = numbers(self.header, "InstanceNumber") or [1]
        return {
            "series_instance_uid": series_uid(self.header, kind),
            "sop_instance_uid": derived_uid(*(text(self.header, each) for each in (*_UIDS, "PatientID")), kind, answer),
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
        for element in made.iterall():
            if element.keyword == "ReferencedSOPClassUID":
                element.value = sop_class(self.header)
        for element in self.inherited:
            made.add(element)
        made.ContentQualification = "RESEARCH"
        return made


def _as_stored(header: Dataset, keyword: str) -> DataElement:
    """Text stays bytes, which may not be valid in the character set that the file states."""
    raw, kind = header.get_item(keyword), dictionary_VR(keyword)
    return DataElement(keyword, kind, raw.value) if raw.is_raw and kind in ("PN", "LO", "SH") else header[keyword]
