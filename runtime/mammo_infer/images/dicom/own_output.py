"""How this program's own DICOM objects are named, and known again."""

import uuid

from pydicom import Dataset

from mammo_infer.images.dicom.tags import text

MANUFACTURER = "mammo-edge"
REPORT, OVERLAY = "report", "overlay"
_NAMESPACE = uuid.UUID("6f1c52de-3b0a-4d57-9a86-0c4e7d1b9f23")


def derived_uid(*sources: object) -> str:
    """The same for the same sources, so that a PACS takes a repeat for what it is (PS3.5 B.2)."""
    return f"2.25.{uuid.uuid5(_NAMESPACE, ascii(sources)).int}"


def series_uid(header: Dataset, kind: str) -> str:
    return derived_uid(text(header, "StudyInstanceUID"), kind)


def is_own_output(header: Dataset) -> bool:
    """By either of two signs, since a PACS may rewrite tags, and an anonymizer UIDs."""
    is_our_series = text(header, "SeriesInstanceUID") in (series_uid(header, kind) for kind in (REPORT, OVERLAY))
    return is_our_series or text(header, "Manufacturer") == MANUFACTURER.upper()
