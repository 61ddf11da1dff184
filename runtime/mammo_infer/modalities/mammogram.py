"""Mammograms: 2D X-rays of one breast, on film or digital."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Image, Pose
from mammo_infer.domain.modality import Admitted, Concept, Modality, Scope
from mammo_infer.domain.request import Request
from mammo_infer.domain.view import MIN_WHOLE_SIDE, View, Viewer
from mammo_infer.images.levels import shrink
from mammo_infer.modalities.refusals import check_box
from mammo_infer.parts.scope import SCREENSHOT, SIDEWAYS, UPSIDE_DOWN, ScopeCheck
from mammo_infer.preprocess.proportions import narrowing

if TYPE_CHECKING:
    from pydicom import Dataset

_NEGATIVE = "The image looked like a negative, so black and white were swapped."
_TURNED = "The image looked upside down, and was analysed the other way up."
_WRONGLY_TAGGED = "PatientOrientation would lay the breast on its side, and was not used."
_NOT_OBLONG = "The tags give oblong pixels, which the breast belies. It was analysed as stored; check its sizes."
_WHOLE = ScopeCheck.kinds[0]
_BREASTS = (_WHOLE, UPSIDE_DOWN, SIDEWAYS)
# A few true pictures in 1,000 lie beyond these.
_MAX_NARROWING, _MAX_WIDENING = 0.38, 0.34
# Every detector is wider. A picture that its spacing makes smaller was cropped, or resized under its old tags.
_MIN_DETECTOR_MM = 160
# Of the size that a bundle works at: the least long side of a file, and of the picture within its padding.
_MIN_FILE_SHARE, _MIN_PICTURE_SHARE = 3 / 8, 5 / 32
# From this chance of being a whole mammogram, a negative is believed, and no other bundle is even loaded.
_SURE = 0.8
# What the scope check would accept goes to another modality only past this claim. Real scans mostly make 0.99.
_DISPUTED = 0.95
_GLANCE = 512


class Mammogram(Modality):
    name, plural, equipment = "mammogram", "mammograms", "X-ray"
    # Real mammograms also arrive tagged as plain X-ray, or as scanned film.
    dicom_codes = frozenset({"MG", "CR", "DX", "DR", "RG"})
    procedure, mass = Concept("71651007", "Mammography"), Concept("129788004", "Mammographic breast mass")
    is_always_of_the_breast = True
    takes_descriptors = True

    view_kinds, whole_view_kind, scope_kind, finder_kind = ("trimmed", "reduced"), "whole", "framing", "heat-map"
    view_class = View
    is_upright = False
    whole_image_recipe, lesion_recipe = "whole-image", "lesion"

    def check_header(self, header: "Dataset", facts: Facts) -> None:
        from mammo_infer.modalities.tags.mammogram import check_mammogram_tags

        check_mammogram_tags(header, facts)

    def orient(self, header: "Dataset", facts: Facts, pose: Pose) -> Pose:
        from mammo_infer.modalities.tags.pose import hung_as_usual

        return hung_as_usual(header, facts, pose)

    def check_pixels(self, image: Image) -> None:
        if image.is_in_colour:
            raise OutOfScopeError("a colour picture, such as a photograph; send the mammogram itself, in grey")

    def admit(self, image: Image, view: View, viewer: Viewer, scope: Scope | None, request: Request) -> Admitted:
        kind, notes = scope.kind(view) if scope else None, []
        if scope and kind == "negative":  # PNG has no tag for polarity, and DICOM's is sometimes wrong
            view = viewer.view_of(image := image.with_pixels(image.pixels.max() - image.pixels))
            kind = _kind_once_inverted(view, scope)
            notes.append(_NEGATIVE)
        if scope and kind == SIDEWAYS and image.pose.transposed:
            view = viewer.view_of(image := image.posed(Pose(image.pose.aspect)))
            kind = scope.kind(view)
            notes.append(_WRONGLY_TAGGED)
        if kind == UPSIDE_DOWN:
            view = viewer.view_of(image := image.posed(image.pose._replace(upside_down=not image.pose.upside_down)))
            notes.append(_TURNED)
        _check_kind(kind, view, request, viewer.size)
        if kind in _BREASTS and not view.is_tiny:
            if image.pose.aspect == 1:
                _check_proportions(image, viewer.view_of(_transposed(image)) if kind == SIDEWAYS else view)
            elif kind != SIDEWAYS and _has_square_pixels_after_all(image, view, viewer):
                view = viewer.view_of(image := _squared(image))
                notes.append(_NOT_OBLONG)
        return Admitted(image, view, request, tuple(notes))

    def claim(self, image: Image, chances: Callable[[np.ndarray], dict[str, float]]) -> float:
        """Never under one half, so that what nobody claims is refused as no mammogram."""
        said = {"other": 1.0} if image.is_in_colour else chances(shrink(image.pixels, _GLANCE))
        if sum(said.get(kind, 0) for kind in _BREASTS) >= _SURE:
            return 1
        return 0.5 if said["other"] + said.get(SCREENSHOT, 0) > 0.5 else _DISPUTED


MODALITY = MAMMOGRAM = Mammogram()


def _kind_once_inverted(view: View, scope: Scope) -> str:
    """A mammogram on a light screen looks a little like a negative, so the swap must leave no doubt."""
    said = scope.chances(view)
    if sum(said.get(kind, 0) for kind in _BREASTS) >= _SURE:
        return scope.kind(view)
    return SCREENSHOT if said.get(SCREENSHOT, 0) > said["other"] else "other"


def _check_kind(kind: str | None, view: View, request: Request, size: int) -> None:
    """`kind` is None for a bundle that has no scope check."""
    if kind in ("other", "negative"):
        raise OutOfScopeError(
            "the pixels don't look like a mammogram (a photograph, text, noise, or a scan of another kind or organ?); "
            "send one standard view of one breast in each file"
        )
    if kind == SCREENSHOT:
        raise OutOfScopeError("looks like a screenshot of a viewer; export the image itself, or crop the screen to it")
    if request.roi:  # a lesion is judged alike at any angle
        check_box(request.roi, view, on_a_breast=kind in _BREASTS)
    elif request.cropped:
        if kind in _BREASTS and not view.is_tiny:
            raise OutOfScopeError("a whole mammogram, not one lesion; drop --cropped, or give the lesion with --roi")
    elif kind == "crop":
        raise OutOfScopeError("looks like part of a breast; send the whole view or, if it is one lesion, add --cropped")
    elif view.is_tiny or view.source.side < _MIN_FILE_SHARE * size or view.frame.side < _MIN_PICTURE_SHARE * size:
        least = max(round(_MIN_FILE_SHARE * size), MIN_WHOLE_SIDE)
        raise OutOfScopeError(
            f"too small for a whole mammogram, which takes {least} px or more; "
            "send the full size or, if it is one lesion, add --cropped"
        )
    elif kind == SIDEWAYS:
        raise OutOfScopeError(
            "the breast lies sideways; turn the picture so that the chest wall is at the left or right"
        )


def _transposed(image: Image) -> Image:
    return image.posed(image.pose._replace(transposed=not image.pose.transposed))


def _squared(image: Image) -> Image:
    return image.posed(image.pose._replace(aspect=1))


def _check_proportions(image: Image, view: View) -> None:
    spacing = image.facts.spacing
    if spacing and min(np.multiply(image.shape[::-1], spacing)) >= _MIN_DETECTOR_MM:
        return
    if not -_MAX_WIDENING < (measured := narrowing(view)) < _MAX_NARROWING:
        raise OutOfScopeError(
            f"the breast looks squashed or stretched (too {'narrow' if measured > 0 else 'wide'} for its height); "
            "send it in its true proportions"
        )


def _has_square_pixels_after_all(image: Image, view: View, viewer: Viewer) -> bool:
    """Enlarging one way blurs one way, which measures like a squash. So the stored pixels must belie the tags too."""
    if -_MAX_WIDENING < narrowing(view) < _MAX_NARROWING:
        return False
    return abs(narrowing(viewer.view_of(_squared(image)))) < abs(math.log(image.pose.aspect)) / 3
