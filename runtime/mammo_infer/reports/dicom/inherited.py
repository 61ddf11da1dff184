"""The patient and the study, as a report takes them from its source: each value that is valid (PS3.5 6.2).

An invalid one is left empty, and never cut or corrected, which could make it another patient's.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from pydicom import DataElement, Dataset
from pydicom.charset import convert_encodings, decode_bytes, python_encoding
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import PN_DELIMS, TEXT_VR_DELIMS

from mammo_infer.images.dicom.tags import words

# Present in every object, if only empty; and copied if they are there. A PACS matches by both.
REQUIRED = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyDate", "StudyTime", "StudyID", "ReferringPhysicianName"),
)
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription")

_CHARACTER = r"[^\x00-\x1f\x7f-\x9f\\\ufffd]"
_FORMS = {
    "CS": "[MFO]",  # the sex is the only one
    "DA": "[12][0-9]{7}",
    "TM": r"([01][0-9]|2[0-3])([0-5][0-9]([0-5][0-9](\.[0-9]{1,6})?)?)?",
    **dict.fromkeys(("SH", "LO", "PN"), f"{_CHARACTER}+"),
}
# Validators and archives count bytes where the standard counts characters, and a name's groups together.
_MOST_BYTES = {"SH": 16, "LO": 64, "PN": 64}
_LATIN_1, _UTF_8 = "ISO_IR 100", "ISO_IR 192"
# dciodvfy knows the other terms of PS3.3 C.12.1.1.2, but not their characters.
_SINGLE_SETS = {"GB18030", *(f"ISO_IR {each}" for each in (100, 101, 109, 110, 126, 127, 138, 144, 148, 166, 192))}
_EXTENSIONS = {term for term in python_encoding if term.startswith("ISO 2022 IR ")}


class _Value(NamedTuple):
    keyword: str
    text: str
    stored: bytes | None  # None once pydicom has parsed it


def inherited_elements(header: Dataset) -> list[DataElement]:
    """In the source's character set and bytes, unless another set keeps more of the values."""
    terms = words(header, "SpecificCharacterSet")
    read = (_read(header, keyword, terms) for keyword in (*REQUIRED, *_OPTIONAL) if keyword in header)
    values = list(filter(_is_valid, read))

    def kept(choice: tuple[list[str], list[bytes]]) -> list[tuple[bool, int]]:
        """The patient's id counts first."""
        pairs = zip(values, choice[1], strict=True)
        return [(bool(each), each.count(b"=") if "=" in value.text and _is_name(value) else 0) for value, each in pairs]

    chosen, encoded = max(_encodings(values, terms), key=kept)
    elements = [DataElement("SpecificCharacterSet", "CS", chosen)] if chosen else []
    for value, content in zip(values, encoded, strict=True):
        kind = dictionary_VR(value.keyword)
        if content:
            elements.append(DataElement(value.keyword, kind, content if kind in _MOST_BYTES else value.text))
    return elements


def is_valid_uid(value: str) -> bool:
    """PS3.5 9.1, under a root that can be registered: ISO's or the joint one, less its arc for examples."""
    return len(value) <= 64 and bool(re.fullmatch(r"(?!2\.999)[12](\.(0|[1-9][0-9]*))+", value))


def _read(header: Dataset, keyword: str, terms: list[str]) -> _Value:
    element = header.get_item(keyword)
    if not element.is_raw:
        return _Value(keyword, "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value or ""), None)
    stored = (element.value or b"").rstrip(b" \0")
    delimiters = PN_DELIMS if dictionary_VR(keyword) == "PN" else TEXT_VR_DELIMS
    # With no known character set, pydicom reads Latin-1, as archives do. ASCII is ASCII, whatever set is claimed.
    is_plain = stored.isascii() and b"\x1b" not in stored
    return _Value(keyword, decode_bytes(stored, convert_encodings(None if is_plain else terms), delimiters), stored)


def _is_name(value: _Value) -> bool:
    return dictionary_VR(value.keyword) == "PN"


def _is_valid(value: _Value) -> bool:
    kind = dictionary_VR(value.keyword)
    if not re.fullmatch(_FORMS[kind], value.text):
        return False
    if kind == "DA":
        try:
            date.fromisoformat(value.text)
        except ValueError:
            return False
    return not _is_name(value) or _is_shaped_as_a_name(value.text)


def _is_shaped_as_a_name(text: str) -> bool:
    groups = text.split("=")
    return len(groups) <= 3 and all(group.count("^") <= 4 and len(group) <= 64 for group in groups)


def _encodings(values: list[_Value], terms: list[str]) -> Iterator[tuple[list[str], list[bytes]]]:
    """Each character set that might serve, with the values in it. One that does not fit is empty."""
    is_extended = len(terms) > 1 and {terms[0] or "ISO 2022 IR 6", *terms[1:]} <= _EXTENSIONS
    if (is_extended and len(set(terms)) == len(terms)) or (len(terms) == 1 and terms[0] in _SINGLE_SETS):
        yield terms, [_as_stored(value, is_extended) for value in values]
    yield [], [_encoded(value, "ascii") for value in values]
    for term in (_LATIN_1, _UTF_8):
        yield [term], [_encoded(value, python_encoding[term]) for value in values]


def _as_stored(value: _Value, is_extended: bool) -> bytes:
    """Half of a two-byte character may be a delimiter's byte, which many readers take for the delimiter."""
    stored = value.stored or _encoded(value, "ascii")
    misleads = b"\\" in stored or (_is_name(value) and not _is_shaped_as_a_name(stored.decode("latin-1")))
    lacks_an_escape = is_extended and not stored.partition(b"\x1b")[0].isascii()
    return stored if _fits(value, stored) and not (misleads or lacks_an_escape) else b""


def _encoded(value: _Value, encoding: str) -> bytes:
    """A name that is too long in all of its scripts keeps the first ones."""
    groups = value.text.split("=") if _is_name(value) else [value.text]
    try:
        forms = ["=".join(groups[:count]).encode(encoding) for count in range(len(groups), 0, -1)]
    except UnicodeError:
        return b""
    return next((form for form in forms if _fits(value, form)), b"")


def _fits(value: _Value, content: bytes) -> bool:
    return len(content) <= _MOST_BYTES.get(dictionary_VR(value.keyword), len(content))
