"""The overlay as a Secondary Capture, which every viewer can show."""

import numpy as np
from highdicom.sc import SCImage
from pydicom import Dataset

from mammo_infer.analysis.examination import Examination
from mammo_infer.images.dicom.own_output import OVERLAY
from mammo_infer.reports.dicom.source import SourceImage
from mammo_infer.reports.overlay import draw_not_analysed, draw_overlay


def secondary_capture(source: SourceImage, examined: Examination) -> Dataset:
    result, image, _ = examined
    picture = draw_overlay(result, image) if image else draw_not_analysed(result)
    evidence, identity = source.stand_in(), source.identity(OVERLAY, result)
    capture = SCImage(
        np.ascontiguousarray(picture[..., ::-1]),
        "RGB",
        8,
        "PATIENT",
        evidence.StudyInstanceUID,
        patient_orientation=("A", "F"),  # which highdicom insists on; taken out again below
        **identity,
    )
    for keyword in ("PatientOrientation", "Laterality"):  # a series holds both breasts
        setattr(capture, keyword, None)
    capture.ConversionType = "WSD"
    capture.BurnedInAnnotation = "YES"  # a scan's screen or a film's label may name the patient
    if result.side or result.view:
        capture.ImageComments = " ".join(filter(None, [result.side, result.view]))
    reference = Dataset()
    reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = evidence.SOPClassUID, evidence.SOPInstanceUID
    capture.SourceImageSequence = [reference]
    return source.adopt(capture)
