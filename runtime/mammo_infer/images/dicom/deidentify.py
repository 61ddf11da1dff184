"""A copy of a DICOM object that names nobody, is as valid as its source, and is judged like it."""

import hmac
import uuid
from collections.abc import Callable, Iterator
from io import BytesIO

from pydicom import DataElement, Dataset, Sequence, uid
from pydicom.datadict import dictionary_has_tag, dictionary_VR
from pydicom.dataset import FileMetaDataset
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag

from mammo_infer.images.decoding import decoding
from mammo_infer.images.dicom.facts import sop_class
from mammo_infer.images.dicom.keywords import LostText, restore_keywords
from mammo_infer.images.dicom.profile import EDITION, Action, action_for
from mammo_infer.images.dicom.read import private_copy, transfer_syntax
from mammo_infer.images.dicom.stripping import strip_pixel_data
from mammo_infer.images.dicom.tags import text, words

_TEXT_VRS = ("LO", "LT", "SH", "ST", "UC", "UT")
_DUMMIES = {
    **dict.fromkeys((*_TEXT_VRS, "AE", "CS"), "ANONYMIZED"),
    **dict.fromkeys(("OB", "UN"), b"\0\0"),
    "AS": "000Y",
    "DA": "19000101",
    "DT": "19000101000000",
    "PN": "ANONYMIZED^",
    "TM": "000000",
    "UR": "urn:anonymized",
}
# PS3.16 CID 7050.
_BASIC_PROFILE = "113100", "Basic Application Confidentiality Profile"
_CLEAN_DESCRIPTORS = "113105", "Clean Descriptors Option"


def deidentified(source: Dataset, key: bytes, patient: str, judge: Callable[[Dataset], object]) -> bytes:
    """The content of a file. The same `key` gives the same UIDs, so references between objects still hold.

    `judge` says what a header means to the caller, and says the same of the copy. Raises `InputError` otherwise.
    """
    with decoding():
        copy, verdict = private_copy(source), judge(source)
        instance = text(copy, "SOPInstanceUID") or text(copy.file_meta, "MediaStorageSOPInstanceUID")
        meta = FileMetaDataset()
        meta.TransferSyntaxUID = transfer_syntax(copy)
        meta.MediaStorageSOPClassUID = sop_class(copy) or uid.SecondaryCaptureImageStorage
        meta.MediaStorageSOPInstanceUID = _new_uid(instance.encode() or copy.get("PixelData") or b"", key)
        copy.preamble, copy.file_meta = None, meta

        strip_pixel_data(copy)
        for keyword in ("PatientName", "PatientID", "DeidentificationMethod", "DeidentificationMethodCodeSequence"):
            copy.pop(keyword, None)
        lost = list(_clean(copy, key))
        copy.PatientName = copy.PatientID = patient
        has_keywords = restore_keywords(lost, lambda: judge(copy) == verdict)
        _declare(copy, [_BASIC_PROFILE, _CLEAN_DESCRIPTORS] if has_keywords else [_BASIC_PROFILE])
        copy.save_as(content := BytesIO(), enforce_file_format=True)
        return content.getvalue()


def _clean(dataset: Dataset, key: bytes, is_nested: bool = False, all_text: bool = False) -> Iterator[LostText]:
    """What is kept stays unparsed, so that a value which breaks its VR's rules does no more harm than it did."""
    for tag in list(dataset.keys()):
        action, vr = action_for(tag, is_nested), dictionary_VR(tag) if dictionary_has_tag(tag) else "UN"
        if action is Action.KEEP and all_text and vr in _TEXT_VRS:
            action = Action.REPLACE
        if vr == "SQ" and action in (Action.KEEP, Action.REPLACE):
            if isinstance(items := dataset[tag].value, Sequence):
                for item in items:
                    yield from _clean(item, key, True, all_text or action is Action.REPLACE)
                continue
            action = Action.REMOVE  # it was stored as plain bytes, which may hold anything
        if action is Action.KEEP:
            _mend_encoding(dataset, tag, vr)
            continue
        said = _text_of(dataset[tag]) if vr in _TEXT_VRS else ""
        replacement = _replacement(dataset, tag, vr, action, key)
        del dataset[tag]
        if replacement is not None:
            dataset.add(replacement)
        if said:
            yield LostText(dataset, tag, vr, said, replacement)


def _mend_encoding(dataset: Dataset, tag: BaseTag, vr: str) -> None:
    """Parsing mends an implicit VR in an explicit file, which could not be written, and text padded with zeros."""
    stored = dataset.get_item(tag)
    is_badly_padded = vr in (*_TEXT_VRS, "CS", "DS", "IS") and stored.is_raw and (stored.value or b"").endswith(b"\0")
    if is_badly_padded or not (stored.VR or dataset.original_encoding[0]):
        dataset.add(dataset[tag])


def _text_of(element: DataElement) -> str:
    values = element.value if isinstance(element.value, MultiValue) else [element.value]
    return "\\".join(value for value in values if isinstance(value, str))


def _replacement(dataset: Dataset, tag: BaseTag, vr: str, action: Action, key: bytes) -> DataElement | None:
    if action is Action.REMOVE:
        return None
    if action is Action.EMPTY or dataset[tag].is_empty:
        return DataElement(tag, vr, None)
    if vr != "UI":
        return DataElement(tag, vr, _DUMMIES.get(vr, 0))
    # The standard's own UIDs, such as that of universal time, mean the same everywhere.
    olds = words(dataset, dataset[tag].keyword)
    return DataElement(tag, vr, [old if uid.UID(old).keyword else _new_uid(old.encode(), key) for old in olds])


def _new_uid(old: bytes, key: bytes) -> uid.UID:
    """A UUID as a UID (PS3.5 B.2)."""
    digest = hmac.digest(key, b"UID\0" + old, "sha256")
    return uid.UID(f"2.25.{uuid.UUID(bytes=digest[:16], version=4).int}")


def _declare(copy: Dataset, methods: list[tuple[str, str]]) -> None:
    copy.PatientIdentityRemoved, copy.LongitudinalTemporalInformationModified = "YES", "REMOVED"
    copy.DeidentificationMethod = f"PS3.15 {EDITION} basic profile; pixels unchanged"
    copy.DeidentificationMethodCodeSequence = [Dataset() for _ in methods]
    for item, (value, meaning) in zip(copy.DeidentificationMethodCodeSequence, methods, strict=True):
        item.CodeValue, item.CodingSchemeDesignator, item.CodeMeaning = value, "DCM", meaning
