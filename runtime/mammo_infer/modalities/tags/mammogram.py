"""Refuse an object whose tags say that it is no standard 2D mammogram."""

import re

from pydicom import Dataset, uid

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.facts import Facts
from mammo_infer.images.dicom.body_parts import coded_parts
from mammo_infer.images.dicom.facts import anatomy, magnifications, sop_class
from mammo_infer.images.dicom.tags import (
    first_item,
    frame_count,
    functional_group,
    image_type,
    items,
    text,
)
from mammo_infer.modalities.tags.common import OTHER_BODY_PARTS, other_coded_part

_RAW_CLASSES = {
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForProcessing,
    uid.BreastProjectionXRayImageStorageForProcessing,
}
_TOMOSYNTHESIS_CLASSES = {uid.BreastTomosynthesisImageStorage, uid.BreastProjectionXRayImageStorageForPresentation}
# Each special view's codes (PS3.16 CID 4014 and 4015) and the words that units write for it.
_SPECIAL_VIEWS = {
    "specimen": re.compile(r"127457009|G-8310|SPECIMEN"),
    "spot compression": re.compile(r"399055006|R-102D7|\bSPOT|\b[LR]?S(CC|MLO|ML|LM)\b"),
    "magnification": re.compile(r"399163009|R-102D6|\bMAG\b|MAGNIFI|\b[LR]?M(CC|MLO|ML|LM)\b"),
    "cleavage": re.compile(r"399161006|R-102D2|CLEAVAGE|VALLEY VIEW"),
    "implant": re.compile(
        r"399209000|R-102D5|(?<!\bNO.)(?<!NON.)(?<!WITHOUT )(?<!W/O )\bIMPLANT|\b[LR]?(CC|MLO|ML|LM) ?ID\b"
    ),
}
# A contact view is magnified by about 1.1 at most, and a magnification stand starts at 1.5.
_MAX_MAGNIFICATION = 1.3
# ImageType's values for the steps of a biopsy, guided by stereo pairs or by tomosynthesis (PS3.3 C.8.11.7.1.4).
_BIOPSY = re.compile(r"STEREO|BIOPSY|(PRE|POST).?FIRE|POST.?MARKER|TOMO.SCOUT")
_UNTRAINED = "{} view, which the model was not trained on; send a standard view, such as CC or MLO"


def check_mammogram_tags(dataset: Dataset, facts: Facts) -> None:
    kind = sop_class(dataset)
    if part := _other_part(dataset):
        raise OutOfScopeError(f"tagged as body part {part}; this model reads mammograms")
    if kind in _RAW_CLASSES or text(dataset, "PresentationIntentType") == "FOR PROCESSING":
        raise OutOfScopeError("raw (FOR PROCESSING) image; send the FOR PRESENTATION image instead")
    if any(map(_BIOPSY.search, image_type(dataset))):
        raise OutOfScopeError(_UNTRAINED.format("stereotactic or biopsy"))
    _check_is_2d(dataset, facts)
    if special := _special_view(dataset):
        raise OutOfScopeError(_UNTRAINED.format(special))


def _other_part(dataset: Dataset) -> str | None:
    if "BREAST" in text(dataset, "BodyPartExamined"):
        return None
    named = OTHER_BODY_PARTS.search(anatomy(dataset)[0])
    part = other_coded_part(dataset) or (named[0] if named else None)
    # Some mammography units leave the body part at its default, the chest.
    is_of_the_breast = text(dataset, "Modality") == "MG" or "BREAST" in coded_parts(dataset)
    return None if part in ("CHEST", "THORAX") and is_of_the_breast else part


def _check_is_2d(dataset: Dataset, facts: Facts) -> None:
    frames = frame_count(dataset)
    kinds = image_type(dataset)
    tomosynthesis = (
        sop_class(dataset) in _TOMOSYNTHESIS_CLASSES
        or any(word.startswith("TOMO") or word == "VOLUME" for word in kinds)
        or items(dataset, "XRay3DAcquisitionSequence")
        or text(dataset, "VolumetricProperties") == "VOLUME"
        or re.search(r"TOMO\w* (RECON|PROJ|SLICE)", text(dataset, "SeriesDescription"))
    )
    if frames > 1:
        kind = "tomosynthesis volume" if tomosynthesis else "multi-frame image"
        raise OutOfScopeError(f"{kind} ({frames} frames); send a 2D mammogram instead")
    if tomosynthesis and not facts.synthesized:
        raise OutOfScopeError("tomosynthesis slice or projection; send a 2D mammogram instead")
    if {"SUBTRACTION", "ADDITION", "RECOMBINED", "HIGH_ENERGY"} & set(kinds):
        raise OutOfScopeError("contrast subtraction, addition or high-energy image; send the low-energy image instead")


def _special_view(dataset: Dataset) -> str | None:
    view = first_item(dataset, "ViewCodeSequence")
    modifiers = [*(view.get("ViewModifierCodeSequence") or []), *(dataset.get("ViewModifierCodeSequence") or [])]
    said = [text(item, keyword) for item in (view, *modifiers) for keyword in ("CodeValue", "CodeMeaning")]
    said += [text(dataset, keyword) for keyword in ("ViewPosition", "PaddleDescription", "SeriesDescription")]
    said += [text(dataset, "BodyPartExamined")]
    for name, pattern in _SPECIAL_VIEWS.items():
        if pattern.search(" | ".join(said).replace("_", " ")):
            return name
    if text(dataset, "BreastImplantPresent") == "YES":
        return "implant"
    if text(dataset, "ViewPosition") in ("CV", "LCV", "RCV"):  # elsewhere, these letters may stand for C-View
        return "cleavage"
    geometries = (
        dataset,
        functional_group(dataset, "XRayGeometrySequence"),
        *items(dataset, "XRay3DAcquisitionSequence"),
    )
    is_magnified = any(factor > _MAX_MAGNIFICATION for each in geometries for factor in magnifications(each))
    return "magnification" if is_magnified else None
