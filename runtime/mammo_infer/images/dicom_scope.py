"""Refuse a DICOM object whose tags say that it is neither a standard 2D mammogram nor a plain breast scan."""

import re
from itertools import combinations, takewhile

from pydicom import Dataset, uid

from mammo_infer.errors import DOPPLER, SPLIT_SCREEN, OutOfScopeError
from mammo_infer.facts import MAMMOGRAM, ULTRASOUND, Facts
from mammo_infer.images.dicom_facts import BREAST, anatomy, sop_class
from mammo_infer.images.dicom_regions import regions, tissue_regions
from mammo_infer.images.dicom_tags import first_item, frame_count, positive_numbers, text, words
from mammo_infer.images.own_output import is_own_output

# Real mammograms also arrive with no modality, or tagged as plain X-ray, scanned film or "other".
_POSSIBLE_MODALITIES = {"", "MG", "CR", "DX", "DR", "RG", "OT", "SC", "US"}
_READS = {MAMMOGRAM: "mammograms", ULTRASOUND: "breast ultrasound", None: "mammograms and breast ultrasound"}
_MODALITY_NAMES = {"CT": "CT image", "MR": "MR image", "PT": "PET image", "SR": "report"}
_RAW_CLASSES = {
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForProcessing,
    uid.BreastProjectionXRayImageStorageForProcessing,
}
_TOMOSYNTHESIS_CLASSES = {uid.BreastTomosynthesisImageStorage, uid.BreastProjectionXRayImageStorageForPresentation}
# Sites write "breast" in their own language, so only parts known to be something else are refused here.
_OTHER_BODY_PARTS = re.compile(
    r"\b(ABDOMEN|ANKLE|ARM|BLADDER|BRAIN|CALCANEUS|CHEST|CLAVICLE|COCCYX|COLON|ELBOW|EXTREMITY|EYE|FACE|FEMUR|FINGER|"
    r"FOOT|FOREARM|HAND|HEAD|HEART|HIP|HUMERUS|JAW|KIDNEY|KNEE|LEG|LIVER|LUNG|NECK|PATELLA|PELVIS|PROSTATE|RIB|SACRUM|"
    r"SCAPULA|SHOULDER|SINUS|SKULL|[CTLS]{0,2}SPINE|STERNUM|STOMACH|THIGH|THORAX|THUMB|THYROID|TIBIA|TOE|WHOLEBODY|WRIST)"
    r"(S|ABDOMEN|PELVIS|ABDPELVIS|NECK)?\b"
)
# The other things that ultrasound looks at, with the presets of PS3.3 C.8.5.6.1.1.
_OTHER_SCANS = re.compile(
    r"\b(ABDOMINAL|AORTA|AXILLA|(EPI|INTRA|PERI|FETAL |ECHO)?CARDI(AC|AL|OGRAM)|CAROTID|ENDO(CAVITARY|RECTAL|VAGINAL)|"
    r"FETAL|FETUS|GALL ?BLADDER|GROIN|GYN(A?ECOLOG\w+)?|(INTRA)?VASCULAR|MSK|MUSCULOSKELETAL|OB|OBSTETRIC\w*|OVARY|"
    r"PANCREAS|PAROTID|PELVIC|RENAL|RETROPERITONEAL|SCROTAL|SCROTUM|SPLEEN|TEE|TESTI(S|CLE)|TRANSCRANIAL|TTE|UTERUS|"
    r"ARTERY|VEIN)\b"
)
# Colour flow and the Doppler traces, as types of region; and with M-mode and power Doppler, as ImageType's bits.
_DOPPLER_REGIONS, _DOPPLER_MODES = range(2, 9), 0x013E
# Each special view's codes (PS3.16 CID 4014 and 4015) and the words that units write for it.
_SPECIAL_VIEWS = {
    "specimen": re.compile(r"127457009|G-8310|SPECIMEN"),
    "spot compression": re.compile(r"399055006|R-102D7|\bSPOT|\b[LR]?S(CC|MLO|ML|LM)\b"),
    "magnification": re.compile(r"399163009|R-102D6|\bMAG\b|MAGNIFI|\b[LR]?M(CC|MLO|ML|LM)\b"),
    "implant": re.compile(
        r"399209000|R-102D5|(?<!\bNO.)(?<!NON.)(?<!WITHOUT )(?<!W/O )\bIMPLANT|\b[LR]?(CC|MLO|ML|LM) ?ID\b"
    ),
}
# A contact view is magnified by about 1.1 at most, and a magnification stand starts at 1.5.
_MAX_MAGNIFICATION = 1.3


def check_tags(dataset: Dataset, facts: Facts, wanted: str | None) -> None:
    """With None, either modality will do."""
    kind, modality, reads = sop_class(dataset), text(dataset, "Modality"), _READS[wanted]
    if has_no_picture(kind):
        raise OutOfScopeError(f"a report or other object with no picture ({kind.name}); send a 2D mammogram or a scan")
    if is_own_output(dataset):
        raise OutOfScopeError("this program's own overlay; send the image that it was made from")
    if modality not in _POSSIBLE_MODALITIES:
        raise OutOfScopeError(f"{_MODALITY_NAMES.get(modality, 'another modality')}; this model reads {reads}")
    if wanted and facts.modality not in (None, wanted):
        raise OutOfScopeError(f"{'X-ray' if wanted == ULTRASOUND else 'ultrasound'} image; this model reads {reads}")
    if ULTRASOUND in (wanted, facts.modality):
        _check_scan(dataset, facts)
    else:
        _check_mammogram(dataset, facts)


def is_breast_image(dataset: Dataset, facts: Facts) -> bool:
    """By its tags, one that a reader would expect this program to have looked at."""
    kind, modality = sop_class(dataset), text(dataset, "Modality")
    if is_own_output(dataset) or modality not in _POSSIBLE_MODALITIES or has_no_picture(kind):
        return False
    return bool(modality == "MG" or facts.names_the_breast or facts.view or BREAST.search(kind.name.upper()))


def has_no_picture(kind: uid.UID) -> bool:
    return kind.type == "SOP Class" and "Image" not in kind.name and kind != uid.EnhancedUSVolumeStorage


def _check_scan(dataset: Dataset, facts: Facts) -> None:
    if sop_class(dataset) == uid.EnhancedUSVolumeStorage:
        raise OutOfScopeError("a 3D ultrasound volume; send a hand-held B-mode picture")
    for said in takewhile(lambda said: not BREAST.search(said), anatomy(dataset)):
        part = _OTHER_BODY_PARTS.search(said) or _OTHER_SCANS.search(said)
        if part and not (facts.names_the_breast and part[0] in ("CHEST", "THORAX")):
            raise OutOfScopeError(f"tagged as a scan of another body part ({part[0]}); this model reads the breast")
    [*_, modes] = words(dataset, "ImageType")[3:4] or [""]
    if any(region.get("RegionDataType") in _DOPPLER_REGIONS for region in regions(dataset)) or (
        re.fullmatch(r"[0-9A-F]{4}", modes) and int(modes, 16) & _DOPPLER_MODES
    ):
        raise OutOfScopeError(DOPPLER)
    pairs = combinations(sorted(tissue_regions(dataset), key=lambda box: box.area), 2)
    if any(smaller.intersection(larger).area < smaller.area / 2 for smaller, larger in pairs):
        raise OutOfScopeError(SPLIT_SCREEN)


def _check_mammogram(dataset: Dataset, facts: Facts) -> None:
    kind, modality = sop_class(dataset), text(dataset, "Modality")
    part = _OTHER_BODY_PARTS.search(anatomy(dataset)[0])
    # Some mammography units leave the body part at its default, the chest.
    if part and "BREAST" not in text(dataset, "BodyPartExamined") and (modality, part[0]) != ("MG", "CHEST"):
        raise OutOfScopeError(f"tagged as body part {part[0]}; this model reads mammograms")
    if kind in _RAW_CLASSES or text(dataset, "PresentationIntentType") == "FOR PROCESSING":
        raise OutOfScopeError("raw (FOR PROCESSING) image; send the FOR PRESENTATION image instead")
    _check_is_2d(dataset, facts)
    if special := _special_view(dataset):
        raise OutOfScopeError(
            f"{special} view, which the model was not trained on; send a standard view, such as CC or MLO"
        )


def _check_is_2d(dataset: Dataset, facts: Facts) -> None:
    frames = frame_count(dataset)
    image_type = words(dataset, "ImageType")
    tomosynthesis = (
        sop_class(dataset) in _TOMOSYNTHESIS_CLASSES
        or any(word.startswith("TOMO") or word == "VOLUME" for word in image_type)
        or re.search(r"TOMO\w* (RECON|PROJ|SLICE)", text(dataset, "SeriesDescription"))
    )
    if frames > 1:
        kind = "tomosynthesis volume" if tomosynthesis else "multi-frame image"
        raise OutOfScopeError(f"{kind} ({frames} frames); send a 2D mammogram instead")
    if tomosynthesis and not facts.synthesized:
        raise OutOfScopeError("tomosynthesis slice or projection; send a 2D mammogram instead")
    if {"SUBTRACTION", "RECOMBINED", "HIGH_ENERGY"} & set(image_type):
        raise OutOfScopeError("contrast subtraction or high-energy image; send the low-energy image instead")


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
    if max(positive_numbers(dataset, "EstimatedRadiographicMagnificationFactor"), default=1) > _MAX_MAGNIFICATION:
        return "magnification"
    return "stereotactic" if "STEREO" in text(dataset, "ImageType") else None
