"""Side, view and pixel size from the tags. Only known values get through, since free text may name a patient."""

import hashlib
import re
from dataclasses import replace

from pydicom import Dataset, uid

from mammo_infer.domain.facts import Facts, parse_side
from mammo_infer.images.dicom.body_parts import named_parts
from mammo_infer.images.dicom.regions import region_spacing
from mammo_infer.images.dicom.tags import first_item, functional_group, image_type, positive_numbers, text, words

# PS3.16 CID 4014: each view's SNOMED CT code, and the SNOMED RT code that older units write.
_VIEWS = {
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "LMO": ("399099002", "R-10230"),
    "FB": ("399196006", "R-10244"),
    "SIO": ("399188001", "R-102D0"),
    "ISO": ("441555000", "R-40AAA"),
    "XCCL": ("399192008", "R-1024A"),
    "XCCM": ("399101009", "R-1024B"),
}
# No stand magnifies more. A larger ratio means that a distance is in other units, or was measured from the detector.
_MAX_STAND = 3
VIEW_NAMES = frozenset(_VIEWS)
BREAST = re.compile(r"BREAST|MAMM?OGRA|\bMAMM?(O\b|A(?!R\w* ARTER))|\bSEINS?\b|\bBRUST\b|\bBORST\b|\bMAMMELL")
_SYNTHESIZED = re.compile(r"(GENERATED|TOMO).2D|\bC-VIEW|V-PREVIEW|(INTELLIGENT|INSIGHT).?2D|\bSYNTHE[ST]I")


def read_facts(dataset: Dataset) -> Facts:
    spacing, estimated = _spacing(dataset)
    return replace(
        read_subject(dataset),
        side=_side(dataset),
        view=_view(dataset),
        spacing=spacing,
        spacing_estimated=estimated,
        study=_digest(text(dataset, "StudyInstanceUID")),
        patient=_digest(text(dataset, "PatientID") or text(dataset, "PatientName").strip("^= ")),
        synthesized=bool(_SYNTHESIZED.search(" ".join([*image_type(dataset), text(dataset, "SeriesDescription")]))),
    )


def _digest(identifier: str) -> str | None:
    return hashlib.sha256(identifier.encode(errors="replace")).hexdigest() if identifier else None


def read_subject(dataset: Dataset) -> Facts:
    """Only what it is a picture of."""
    return Facts(modality_code=_modality_code(dataset), names_the_breast=any(map(BREAST.search, anatomy(dataset))))


def sop_class(dataset: Dataset) -> uid.UID:
    return uid.UID(text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID"))


def anatomy(dataset: Dataset) -> list[str]:
    """What is said of the body part, most telling first: by its own tags, the series, the study and the preset."""
    said = (
        [text(dataset, "BodyPartExamined"), *named_parts(dataset)],
        [text(dataset, "SeriesDescription"), text(dataset, "ProtocolName")],
        [text(dataset, "StudyDescription")],
        words(dataset, "ImageType")[2:3],
    )
    return [" ".join(each).replace("_", " ") for each in said]


def _modality_code(dataset: Dataset) -> str:
    stated = text(dataset, "Modality")
    if stated in ("", "OT", "SC"):  # "other" and "secondary capture" say nothing
        return "US" if sop_class(dataset).name.startswith("Ultrasound") else ""
    return stated


def _side(dataset: Dataset) -> str | None:
    stated = (
        *(text(dataset, keyword) for keyword in ("ImageLaterality", "Laterality", "FrameLaterality")),
        text(functional_group(dataset, "FrameAnatomySequence"), "FrameLaterality"),
    )
    return next(filter(None, map(parse_side, stated)), None)


def _view(dataset: Dataset) -> str | None:
    code = text(first_item(dataset, "ViewCodeSequence"), "CodeValue")
    coded = [view for view, codes in _VIEWS.items() if code in codes]
    # CBIS-DDSM keeps the view in PatientOrientation.
    stated = (*coded, text(dataset, "ViewPosition"), text(dataset, "PatientOrientation"))
    return next((view for view in stated if view in _VIEWS), None)


def _spacing(dataset: Dataset) -> tuple[tuple[float, float] | None, bool]:
    """Across and down, the reverse of DICOM's order; and whether it is an estimate (PS3.3 10.7.1.1)."""
    if scanned := region_spacing(dataset):
        return scanned, False
    detector = (
        positive_numbers(dataset, "ImagerPixelSpacing")
        or positive_numbers(functional_group(dataset, "FramePixelDataPropertiesSequence"), "ImagerPixelSpacing")
        or positive_numbers(dataset, "NominalScannedPixelSpacing")  # of digitized film, which was the detector
    )
    stated = positive_numbers(functional_group(dataset, "PixelMeasuresSequence") or dataset, "PixelSpacing")
    if len(stated) == 2 and (stated != detector or words(dataset, "PixelSpacingCalibrationType")):
        return (stated[1], stated[0]), False
    if len(detector) == 2:  # measured at the detector, where the breast's shadow is a little enlarged
        [magnification, *_] = magnifications(dataset) or [1.0]
        return (detector[1] / magnification, detector[0] / magnification), True
    return None, False


def magnifications(geometry: Dataset) -> list[float]:
    """The stated factor, and then the ratio of distances that defines it (PS3.3 C.8.11.5)."""
    stated = positive_numbers(geometry, "EstimatedRadiographicMagnificationFactor")
    distances = (positive_numbers(geometry, f"DistanceSourceTo{end}") for end in ("Detector", "Patient"))
    ratios = [detector / patient for detector, patient in zip(*distances, strict=False)]
    return [*stated, *(ratio for ratio in ratios if 1 <= ratio <= _MAX_STAND)]


def has_no_picture(kind: uid.UID) -> bool:
    return kind.type == "SOP Class" and "Image" not in kind.name and kind != uid.EnhancedUSVolumeStorage
