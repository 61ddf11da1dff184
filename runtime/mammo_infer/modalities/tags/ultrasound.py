"""Refuse an object whose tags say that it is no plain B-mode scan of the breast."""

import re
from itertools import combinations, takewhile

from pydicom import Dataset, uid

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.facts import Facts
from mammo_infer.images.dicom.facts import BREAST, anatomy, sop_class
from mammo_infer.images.dicom.regions import regions, tissue_regions
from mammo_infer.images.dicom.tags import words
from mammo_infer.modalities.tags.common import OTHER_BODY_PARTS, other_coded_part
from mammo_infer.modalities.ultrasound import DOPPLER, SPLIT_SCREEN

# The other things that ultrasound looks at, with the presets of PS3.3 C.8.5.6.1.1.
_OTHER_SCANS = re.compile(
    r"\b(ABDOMINAL|AORTA|AXILLA|(EPI|INTRA|PERI|FETAL |ECHO)?CARDI(AC|AL|OGRAM)|CAROTID|ENDO(CAVITARY|RECTAL|VAGINAL)|"
    r"FETAL|FETUS|GALL ?BLADDER|GROIN|GYN(A?ECOLOG\w+)?|(INTRA)?VASCULAR|MSK|MUSCULOSKELETAL|OB|OBSTETRIC\w*|OVARY|"
    r"PANCREAS|PAROTID|PELVIC|RENAL|RETROPERITONEAL|SCROTAL|SCROTUM|SPLEEN|TEE|TESTI(S|CLE)|TRANSCRANIAL|TTE|UTERUS|"
    r"ARTERY|VEIN)\b"
)
_OTHER_PART = "tagged as a scan of another body part ({}); this model reads the breast"
# Colour flow and the Doppler traces, as types of region; and with M-mode and power Doppler, as ImageType's bits.
_DOPPLER_REGIONS, _DOPPLER_MODES = range(2, 9), 0x013E


def check_scan_tags(dataset: Dataset, facts: Facts) -> None:
    if sop_class(dataset) == uid.EnhancedUSVolumeStorage:
        raise OutOfScopeError("a 3D ultrasound volume; send a hand-held B-mode picture")
    if (coded := other_coded_part(dataset)) and not BREAST.search(anatomy(dataset)[0]):
        raise OutOfScopeError(_OTHER_PART.format(coded))
    for said in takewhile(lambda said: not BREAST.search(said), anatomy(dataset)):
        part = OTHER_BODY_PARTS.search(said) or _OTHER_SCANS.search(said)
        if part and not (facts.names_the_breast and part[0] in ("CHEST", "THORAX")):
            raise OutOfScopeError(_OTHER_PART.format(part[0]))
    [*_, modes] = words(dataset, "ImageType")[3:4] or [""]
    if any(region.get("RegionDataType") in _DOPPLER_REGIONS for region in regions(dataset)) or (
        re.fullmatch(r"[0-9A-F]{4}", modes) and int(modes, 16) & _DOPPLER_MODES
    ):
        raise OutOfScopeError(DOPPLER)
    pairs = combinations(sorted(tissue_regions(dataset), key=lambda box: box.area), 2)
    if any(smaller.intersection(larger).area < smaller.area / 2 for smaller, larger in pairs):
        raise OutOfScopeError(SPLIT_SCREEN)
