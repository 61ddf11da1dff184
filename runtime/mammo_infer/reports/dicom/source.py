"""The image that a report is about, and what the report takes over from it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import Any

from pydicom import DataElement, Dataset, uid
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from mammo_infer.domain.errors import InputError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.result import Result
from mammo_infer.images.decoding import decoding
from mammo_infer.images.dicom.facts import has_no_picture, read_facts, read_subject, sop_class
from mammo_infer.images.dicom.file import read_header
from mammo_infer.images.dicom.own_output import MANUFACTURER, OVERLAY, REPORT, derived_uid, series_uid
from mammo_infer.images.dicom.tags import numbers, text
from mammo_infer.images.files import ImageFile
from mammo_infer.modalities.tags.common import is_breast_image
from mammo_infer.reports.dicom.inherited import REQUIRED, inherited_elements, is_valid_uid

_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
_SERIES = {REPORT: (9001, "RESEARCH mammo-edge report"), OVERLAY: (9002, "RESEARCH mammo-edge overlay")}


@dataclass(frozen=True)
class SourceImage:
    header: Dataset
    facts: Facts
    is_breast: bool
    inherited: list[DataElement]

    @classmethod
    def read(cls, file: ImageFile, header_only: bool = False) -> "SourceImage | None":
        """None unless it is a DICOM object with enough of a header to name its study and itself.

        Call it before the analysis, which parses the text that a report must copy as it is stored.
        """
        # Damage further on must not cost the image its "Not analysed".
        attempts = (
            (file.dataset, read_facts),
            (partial(read_header, file), read_facts),
            (partial(read_header, file, Tag("InstanceNumber") + 1), read_subject),
        )
        for parse, find_facts in attempts[header_only:]:
            with suppress(InputError), decoding():
                if file.format() == "DICOM" and (found := cls._of(parse(), find_facts)):
                    return found
        return None

    @classmethod
    def _of(cls, header: Dataset, find_facts: Callable[[Dataset], Facts]) -> "SourceImage | None":
        inherited = inherited_elements(header)
        if not (sop_class(header) and all(text(header, keyword) for keyword in _UIDS)):
            return None
        return cls(header, facts := find_facts(header), is_breast_image(header, facts), inherited)

    def stand_in(self) -> Dataset:
        """Its UIDs alone. highdicom refuses real files' malformed names, and retired and private classes."""
        evidence = Dataset()
        for keyword, value in (dict.fromkeys(REQUIRED) | self._uids()).items():
            setattr(evidence, keyword, value)
        evidence.SOPClassUID = uid.UltrasoundMultiFrameImageStorage
        return evidence

    def has_own_uids(self) -> bool:
        """Whether a report's references lead to the image."""
        return self._uids() == self._stated_uids()

    def referenced_class(self) -> uid.UID:
        """Readers refuse a whole report whose image is of a class that they don't know as an image's."""
        stated = sop_class(self.header)
        is_an_images = "Storage" in stated.name and not has_no_picture(stated)
        return stated if is_an_images else uid.SecondaryCaptureImageStorage

    def _stated_uids(self) -> dict[str, str]:
        values = {keyword: self.header[keyword].value for keyword in _UIDS}
        return {keyword: str(each[0] if isinstance(each, MultiValue) else each) for keyword, each in values.items()}

    def _uids(self) -> dict[str, str]:
        """A UID can't be empty, so an invalid one is replaced.

        But a report under another study UID is lost to its readers. So a malformed one stays, if it can be written;
        and then so do the others, whose loss would no longer buy a valid object.
        """
        stated = self._stated_uids()
        study = stated["StudyInstanceUID"]
        is_kept = _is_writable if _is_writable(study) and not is_valid_uid(study) else is_valid_uid
        return {keyword: each if is_kept(each) else derived_uid(keyword, each) for keyword, each in stated.items()}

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
        """Give it the patient and the study of the source."""
        made.pop("SpecificCharacterSet", None)
        for element in made.iterall():
            if element.keyword == "ReferencedSOPClassUID":
                element.value = self.referenced_class()
        for element in self.inherited:
            made.add(element)
        made.ContentQualification = "RESEARCH"
        return made


def _is_writable(value: str) -> bool:
    return bool(value) and value.isascii() and value.isprintable()
