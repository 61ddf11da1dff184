"""What the basic confidentiality profile does with each attribute (PS3.15 table E.1-1)."""

import re
from enum import Enum, auto
from functools import cache

from pydicom.datadict import dictionary_VR, keyword_for_tag
from pydicom.tag import BaseTag, Tag

from mammo_infer.domain.errors import MissingExtraError

EDITION = "2026c"


class Action(Enum):
    KEEP = auto()
    REMOVE = auto()
    EMPTY = auto()
    # A dummy value, or for a UID another one. A sequence keeps its items, with dummies for all of their text.
    REPLACE = auto()


# Where the table leaves a choice to the IOD, the one that is valid for any type of attribute.
_ACTIONS = {
    "X": Action.REMOVE,
    **dict.fromkeys(("Z", "X_Z"), Action.EMPTY),
    **dict.fromkeys(("D", "U", "Z_D", "X_D", "X_Z_D"), Action.REPLACE),
    "X_Z_U_STAR": Action.KEEP,  # the UIDs inside are replaced, as everywhere
}
# Curves and overlays go whole: without its data, which the table removes, the rest of an overlay is invalid.
_REMOVED_GROUPS = {*range(0x5000, 0x5100), *range(0x6000, 0x6100)}
# Commands, file meta and delimiters, which some writers leave among the attributes.
_REMOVED_GROUPS |= {0x0000, 0x0002, 0xFFFE}
_ALSO_REMOVED = {
    # Not allowed without an attribute that the table removes.
    "ResponsiblePersonRole",
    "ClinicalTrialProtocolEthicsCommitteeName",
    # The table misses these, which name the hospital or hold the original values.
    "IssuerOfAccessionNumberSequence",
    "IssuerOfPatientIDQualifiersSequence",
    "EncryptedAttributesSequence",
}
_IDENTIFYING_VRS = {"AE", "DA", "DT", "PN", "UR"}
_FREE_TEXT = re.compile(r"Description|Comment|Notes|Reason|Title|OrderNumber|AlternativeCalendar|(Device|Grid|Owner)ID")
_UID_OF_A_KIND = re.compile(r"Class|Syntax|CodingScheme|Context|MappingResource")


def action_for(tag: BaseTag, is_nested: bool) -> Action:
    """Private and unknown attributes are removed. One that the table lacks is replaced if its kind can identify."""
    keyword = keyword_for_tag(tag)
    if tag.is_private or not keyword or tag.group in _REMOVED_GROUPS or keyword in _ALSO_REMOVED:
        return Action.REMOVE
    if keyword == "PixelData" and is_nested:  # an icon
        return Action.REMOVE
    if keyword == "ReferencedStudySequence" and not is_nested:  # where it may be absent, but not empty
        return Action.REMOVE
    if tag in _table():
        return _table()[tag]
    vr = dictionary_VR(tag)
    is_an_instance = vr == "UI" and not _UID_OF_A_KIND.search(keyword)
    is_free_text = vr in ("ST", "LT", "UT") or (vr in ("LO", "SH", "UC") and _FREE_TEXT.search(keyword))
    return Action.REPLACE if is_an_instance or is_free_text or vr in _IDENTIFYING_VRS else Action.KEEP


@cache
def _table() -> dict[BaseTag, Action]:
    """The library's own actions write invalid dates, draw UIDs at random and break references, so only its table."""
    try:
        from dicomanonymizer.dicomfields_selector import dicom_anonymization_database_selector
    except ImportError as error:
        raise MissingExtraError("de-identifying", "export") from error
    tags = dicom_anonymization_database_selector(f"dicomfields_{EDITION}")
    # The longer entries are the repeating groups of curves and overlays.
    return {Tag(tag): action for code, action in _ACTIONS.items() for tag in tags[f"{code}_TAGS"] if len(tag) == 2}
