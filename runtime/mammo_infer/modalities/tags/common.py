"""The rules that hold for every modality."""

import re

from pydicom import Dataset

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.modality import Modality
from mammo_infer.images.dicom.facts import BREAST, has_no_picture, sop_class
from mammo_infer.images.dicom.own_output import is_own_output
from mammo_infer.modalities import DEFAULT_MODALITY, every_modality, modality_named, tagged_modality

_MODALITY_NAMES = {"CT": "CT image", "MR": "MR image", "PT": "PET image", "SR": "report"}
# Sites write "breast" in their own language, so only parts known to be something else are refused here.
OTHER_BODY_PARTS = re.compile(
    r"\b(ABDOMEN|ANKLE|ARM|BLADDER|BRAIN|CALCANEUS|CHEST|CLAVICLE|COCCYX|COLON|ELBOW|EXTREMITY|EYE|FACE|FEMUR|FINGER|"
    r"FOOT|FOREARM|HAND|HEAD|HEART|HIP|HUMERUS|JAW|KIDNEY|KNEE|LEG|LIVER|LUNG|NECK|PATELLA|PELVIS|PROSTATE|RIB|SACRUM|"
    r"SCAPULA|SHOULDER|SINUS|SKULL|[CTLS]{0,2}SPINE|STERNUM|STOMACH|THIGH|THORAX|THUMB|THYROID|TIBIA|TOE|WHOLEBODY|WRIST)"
    r"(S|ABDOMEN|PELVIS|ABDPELVIS|NECK)?\b"
)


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
    (wanted or tagged or modality_named(DEFAULT_MODALITY)).check_header(dataset, facts)


def is_breast_image(dataset: Dataset, facts: Facts) -> bool:
    """By its tags, one that a reader would expect this program to have looked at."""
    kind = sop_class(dataset)
    if is_own_output(dataset) or _is_of_no_known_modality(facts) or has_no_picture(kind):
        return False
    return bool(facts.modality_code == "MG" or facts.names_the_breast or facts.view or BREAST.search(kind.name.upper()))


def _is_of_no_known_modality(facts: Facts) -> bool:
    return bool(facts.modality_code) and not tagged_modality(facts)
