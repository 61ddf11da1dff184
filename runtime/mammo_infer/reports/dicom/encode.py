"""The files that one result gives."""

import io
from typing import NamedTuple

from mammo_infer.analysis.examination import Examination
from mammo_infer.images.decoding import decoding
from mammo_infer.images.dicom.own_output import OVERLAY, REPORT
from mammo_infer.reports.dicom.capture import secondary_capture
from mammo_infer.reports.dicom.source import SourceImage
from mammo_infer.reports.dicom.structured import structured_report


class ReportFile(NamedTuple):
    name: str  # from our own UID, so that nothing in the source chooses it
    content: bytes


def report_files(source: SourceImage, examined: Examination) -> list[ReportFile]:
    """The report and the overlay. A breast image gets them even if it was not analysed, or it would seem all clear."""
    if examined.result.status != "ok" and not source.is_breast:
        return []
    files = []
    with decoding():  # pydicom's warnings and errors quote the header
        made = {REPORT: structured_report(source, examined.result), OVERLAY: secondary_capture(source, examined)}
        for kind, dataset in made.items():
            dataset.save_as(content := io.BytesIO(), enforce_file_format=True)
            files.append(ReportFile(f"{dataset.SOPInstanceUID}.{kind}.dcm", content.getvalue()))
    return files
