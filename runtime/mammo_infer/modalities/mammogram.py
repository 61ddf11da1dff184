"""Mammograms: 2D X-rays of one breast, on film or digital."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Image
from mammo_infer.domain.modality import Admitted, Concept, Modality, Scope
from mammo_infer.domain.request import Request
from mammo_infer.domain.view import View, Viewer
from mammo_infer.images.levels import shrink
from mammo_infer.modalities.refusals import check_box
from mammo_infer.parts.scope import ScopeCheck

if TYPE_CHECKING:
    from pydicom import Dataset

_NEGATIVE = "The image looked like a negative, so black and white were swapped."
_WHOLE = ScopeCheck.kinds[0]
# From this chance of being a whole mammogram, no other bundle is even loaded.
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

    view_kind, whole_view_kind, scope_kind, finder_kind = "trimmed", "whole", "framing", "heat-map"
    view_class = View
    is_upright = False
    whole_image_recipe, lesion_recipe = "whole-image", "lesion"

    def check_header(self, header: "Dataset", facts: Facts) -> None:
        from mammo_infer.modalities.tags.mammogram import check_mammogram_tags

        check_mammogram_tags(header, facts)

    def check_pixels(self, image: Image) -> None:
        if image.is_in_colour:
            raise OutOfScopeError("a colour picture, such as a photograph; send the mammogram itself, in grey")

    def admit(self, image: Image, view: View, viewer: Viewer, scope: Scope | None, request: Request) -> Admitted:
        pixels, kind = image.pixels, scope.kind(view) if scope else None
        if scope and kind == "negative":  # PNG has no tag for polarity, and DICOM's is sometimes wrong
            pixels = pixels.max() - pixels
            view = viewer.view(pixels)
            kind = _WHOLE if scope.kind(view) == _WHOLE else "other"
        _check_kind(kind, view, request)
        return Admitted(pixels, view, request, () if pixels is image.pixels else (_NEGATIVE,))

    def claim(self, image: Image, chances: Callable[[np.ndarray], dict[str, float]]) -> float:
        """Never under one half, so that what nobody claims is refused as no mammogram."""
        said = {"other": 1.0} if image.is_in_colour else chances(shrink(image.pixels, _GLANCE))
        if said.get(_WHOLE, 0) >= _SURE:
            return 1
        return 0.5 if said["other"] > 0.5 else _DISPUTED


MODALITY = MAMMOGRAM = Mammogram()


def _check_kind(kind: str | None, view: View, request: Request) -> None:
    """`kind` is None for a bundle that has no scope check."""
    if kind in ("other", "negative"):
        raise OutOfScopeError(
            "the pixels don't look like a mammogram (a photograph, text, noise or another kind of scan?); "
            "send one standard view of one breast in each file"
        )
    if request.roi:
        check_box(request.roi, view, on_a_breast=kind == _WHOLE)
    elif request.cropped:
        if kind == _WHOLE and not view.is_tiny:
            raise OutOfScopeError("a whole mammogram, not one lesion; drop --cropped, or give the lesion with --roi")
    elif kind == "crop":
        raise OutOfScopeError("looks like part of a breast; send the whole view or, if it is one lesion, add --cropped")
    elif view.is_tiny:
        raise OutOfScopeError(
            "too small for a whole mammogram; send the full size or, if it is one lesion, add --cropped"
        )
