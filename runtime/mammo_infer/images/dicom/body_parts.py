"""The body part that AnatomicRegionSequence names. Its code counts, since its meaning may be in any language."""

from functools import cache

from pydicom import Dataset

from mammo_infer.images.dicom.tags import functional_group, items, text

# The breast; the left, the right and both; and its quadrants, tail and nipple: in SNOMED CT, then in SNOMED RT.
_BREAST_CODES = {
    *("76752008", "80248007", "73056007", "63762007", "181131000"),
    *("77831004", "19100000", "76365002", "33564002", "24142002"),
    *("T-04000", "T-04030", "T-04020", "T-04080", "T-04009"),
    *("T-04002", "T-04003", "T-04004", "T-04005", "T-04100"),
}
_SCHEMES = ("SCT", "SRT", "SNM3", "99SDM", "")
# Of PS3.16: anatomic regions, the common ones, those for projection radiography, and the arteries of the neck.
_CONTEXT_GROUPS = (4, 4031, 4009, 12104)


def coded_parts(dataset: Dataset) -> list[str]:
    """In the standard's own words."""
    return [name for region in _regions(dataset) if (name := _standard_name(region))]


def named_parts(dataset: Dataset) -> list[str]:
    """The same, or the file's words where its code is unknown."""
    return [_standard_name(region) or text(region, "CodeMeaning") for region in _regions(dataset)]


def _regions(dataset: Dataset) -> list[Dataset]:
    holders = dataset, functional_group(dataset, "FrameAnatomySequence")
    return [region for holder in holders for region in items(holder, "AnatomicRegionSequence")]


def _standard_name(region: Dataset) -> str | None:
    code = text(region, "CodeValue")
    if not code or text(region, "CodingSchemeDesignator") not in _SCHEMES:
        return None
    return "BREAST" if code in _BREAST_CODES else _standard_names().get(code)


@cache
def _standard_names() -> dict[str, str]:
    """pydicom's dictionary of codes is slow to load, and a breast never needs it."""
    from pydicom.sr.codedict import codes
    from pydicom.sr.coding import snomed_mapping

    # Earlier editions' codes for the trunk, which units still write.
    names = {"51185008": "CHEST", "113345001": "ABDOMEN", "12921003": "PELVIS"}
    for group in _CONTEXT_GROUPS:
        names |= {code.value: code.meaning.upper() for code in getattr(codes, f"cid{group}").concepts.values()}
    return names | {older: name for code, name in names.items() if (older := snomed_mapping["SCT"].get(code))}
