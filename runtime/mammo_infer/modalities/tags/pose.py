"""What the tags say of the shape of a pixel, and of which way up the picture is."""

import re

from pydicom import Dataset

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Pose
from mammo_infer.images.dicom.tags import positive_numbers, words

# Nearer to square than this changes no answer by more than resampling would.
_NEARLY_SQUARE, _MAX_ASPECT = 1.02, 8
_TOWARDS_THE_NIPPLE = {"left": "A", "right": "P"}
_MEDIAL = {"left": "R", "right": "L"}


def pixel_aspect(header: Dataset, facts: Facts) -> float:
    """Height over width. PixelAspectRatio stands in where there is no spacing (PS3.3 C.7.6.3.1.7)."""
    stated = facts.spacing[::-1] if facts.spacing else positive_numbers(header, "PixelAspectRatio")
    aspect = stated[0] / stated[1] if len(stated) == 2 else 1
    if max(aspect, 1 / aspect) > _MAX_ASPECT:
        raise OutOfScopeError(f"its tags make each pixel over {_MAX_ASPECT} times as long as wide; check its spacing")
    return aspect if max(aspect, 1 / aspect) > _NEARLY_SQUARE else 1


def hung_as_usual(header: Dataset, facts: Facts, pose: Pose) -> Pose:
    """With the chest wall at one side, and the feet or the midline at the bottom (PS3.3 C.7.6.1.1.1)."""
    directions = words(header, "PatientOrientation")
    if len(directions) != 2 or not all(re.fullmatch("[APRLHF]{1,3}", each) for each in directions):
        return pose
    transposed = directions[1][0] in "AP"
    across, down = directions[::-1] if transposed else directions
    if across[0] not in "AP" or down[0] in "AP":
        return pose
    side = facts.side or _implied_side(across, down)
    upside_down = "H" in down if {"H", "F"} & {*down} else down[0] != _MEDIAL[side]
    # Either way round is analysed alike, so a picture that is upright already is left as it is.
    mirrored = (transposed or upside_down) and across[0] != _TOWARDS_THE_NIPPLE[side]
    return pose._replace(transposed=transposed, mirrored=mirrored, upside_down=upside_down)


def _implied_side(across: str, down: str) -> str:
    """An oblique view runs from the armpit to the midline. Any other is taken to face the way that its side is hung."""
    if {*down} in ({"F", "L"}, {"H", "R"}, {"F", "R"}, {"H", "L"}):
        return "right" if ("F" in down) == ("L" in down) else "left"
    return "right" if across[0] == "P" else "left"
