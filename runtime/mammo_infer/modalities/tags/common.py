"""The rules that hold for every modality."""

import re

from pydicom import Dataset

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.modality import Modality
from mammo_infer.images.dicom.body_parts import coded_parts
from mammo_infer.images.dicom.facts import BREAST, anatomy, has_no_picture, sop_class
from mammo_infer.images.dicom.own_output import is_own_output
from mammo_infer.images.dicom.tags import first_item, image_type, items, text
from mammo_infer.modalities import DEFAULT_MODALITY, every_modality, modality_named, tagged_modality

_MODALITY_NAMES = {"CT": "CT image", "MR": "MR image", "PT": "PET image", "SR": "report"}
# Sites write "breast" in their own language, so only parts known to be something else are refused here.
OTHER_BODY_PARTS = re.compile(
    r"\b(ABDOMEN|ANKLE|ARM|BLADDER|BRAIN|CALCANEUS|CHEST|CLAVICLE|COCCYX|COLON|ELBOW|EXTREMITY|EYE|FACE|FEMUR|FINGER|"
    r"FOOT|FOREARM|HAND|HEAD|HEART|HIP|HUMERUS|JAW|KIDNEY|KNEE|LEG|LIVER|LUNG|NECK|PATELLA|PELVIS|PROSTATE|RIB|SACRUM|"
    r"SCAPULA|SHOULDER|SINUS|SKULL|[CTLS]{0,2}SPINE|STERNUM|STOMACH|THIGH|THORAX|THUMB|THYROID|TIBIA|TOE|WHOLEBODY|WRIST)"
    r"(S|ABDOMEN|PELVIS|ABDPELVIS|NECK)?\b"
)
_NEARBY = re.compile(r"^(CHEST|THORAX)$|CHEST WALL|AXILLA|SKIN|LYMPH|TISSUE")
# With the codes for a phantom, and for the ACR's two of the breast (PS3.16 CID 4052).
_QUALITY_CONTROL = re.compile(r"PHANTOM|FLAT ?FIELD|QUALITY CONTROL|\b(706342009|R-FE0C7|11368[145])\b")


def check_tags(dataset: Dataset, facts: Facts, wanted: Modality | None) -> None:
    """With None, any modality will do, and an object that names none has to meet the default one's rules."""
    kind, tagged = sop_class(dataset), tagged_modality(facts)
    reads = wanted.plural if wanted else " and ".join(each.plural for each in every_modality())
    if has_no_picture(kind):
        raise OutOfScopeError(f"a report or other object with no picture ({kind.name}); send a 2D mammogram or a scan")
    if is_own_output(dataset):
        raise OutOfScopeError("this program's own overlay; send the image that it was made from")
    if _is_of_no_known_modality(facts):
        name = _MODALITY_NAMES.get(facts.modality_code, "another modality")
        raise OutOfScopeError(f"{name}; this model reads {reads}")
    if wanted and tagged and tagged is not wanted:
        raise OutOfScopeError(f"{tagged.equipment} image; this model reads {reads}")
    if _is_for_quality_control(dataset):
        raise OutOfScopeError("a phantom or other quality-control image; send an image of a patient")
    (wanted or tagged or modality_named(DEFAULT_MODALITY)).check_header(dataset, facts)


def other_coded_part(dataset: Dataset) -> str | None:
    """A body part that is given by its code, and is neither the breast nor seen with it."""
    return next((part for part in coded_parts(dataset) if not (BREAST.search(part) or _NEARBY.search(part))), None)


def is_breast_image(dataset: Dataset, facts: Facts) -> bool:
    """By its tags, one that a reader would expect this program to have looked at."""
    kind = sop_class(dataset)
    if is_own_output(dataset) or _is_of_no_known_modality(facts) or has_no_picture(kind):
        return False
    return bool(facts.modality_code == "MG" or facts.names_the_breast or facts.view or BREAST.search(kind.name.upper()))


def _is_for_quality_control(dataset: Dataset) -> bool:
    """QualityControlImage may also be BOTH, which is a patient with a calibration object (PS3.3 C.7.6.1)."""
    view = first_item(dataset, "ViewCodeSequence")
    said = [*anatomy(dataset)[:2], *image_type(dataset), text(dataset, "ViewPosition"), text(view, "CodeMeaning")]
    coded = [text(item, "CodeValue") for item in (view, *items(dataset, "AnatomicRegionSequence"))]
    return (
        "YES" in (text(dataset, "QualityControlImage"), text(dataset, "QualityControlSubject"))
        or bool(_QUALITY_CONTROL.search(" | ".join(said + coded).replace("_", " ")))
        or "QC" in image_type(dataset)
    )


def _is_of_no_known_modality(facts: Facts) -> bool:
    return bool(facts.modality_code) and not tagged_modality(facts)
