"""Breast ultrasound: one hand-held B-mode picture, or a cine loop of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Image
from mammo_infer.domain.modality import Admitted, Concept, Modality, Scope
from mammo_infer.domain.request import Request
from mammo_infer.domain.view import ScanView, View, Viewer
from mammo_infer.modalities.refusals import check_box
from mammo_infer.preprocess.scan_area import seam_strength

if TYPE_CHECKING:
    from pydicom import Dataset

# Reasons that tags and pixels can both give.
DOPPLER = "a Doppler or other colour-coded scan, which the model is not validated on; send the plain B-mode picture"
SPLIT_SCREEN = "a split screen, which the model is not validated on; send one scan in each picture"
_UNTAGGED = "No tag says that this is a breast, and the pixels can't prove it. Of another organ, this means nothing."
_UNDESCRIBED = "The descriptors are for mammograms, and were not used."
_MAX_SEAM = 4  # single scans stay under 3.2
# Flow is drawn in colours that are far from the scan's own tint, and in patches thicker than calipers and text.
_FLOW_SATURATION, _FLOW_SHARE = 0.35, 0.002


class Ultrasound(Modality):
    name, plural, equipment = "ultrasound", "breast ultrasound", "ultrasound"
    dicom_codes = frozenset({"US"})
    procedure, mass = Concept("47079000", "Ultrasonography of breast"), Concept("4147007", "Mass")
    is_always_of_the_breast = False
    takes_descriptors = False
    limits = (
        "It reads one plain B-mode picture, and can't tell a breast from another organ. It is not validated on "
        "Doppler, split screens, the axilla or cine loops.",
    )

    view_kinds, whole_view_kind, scope_kind, finder_kind = ("scan",), "whole-scan", "scan", "outlines"
    view_class = ScanView
    is_upright = True  # a shadow falls below what casts it
    whole_image_recipe, lesion_recipe = "ultrasound-active-learning", name

    def check_header(self, header: "Dataset", facts: Facts) -> None:
        from mammo_infer.modalities.tags.ultrasound import check_scan_tags

        check_scan_tags(header, facts)

    def admit(self, image: Image, view: View, viewer: Viewer, scope: Scope | None, request: Request) -> Admitted:
        _check_scan(scope.kind(view) if scope else None, view, image, request)
        applying = {_UNTAGGED: not image.facts.names_the_breast, _UNDESCRIBED: request.descriptors}
        notes = tuple(note for note, applies in applying.items() if applies)
        return Admitted(image, view, replace(request, descriptors=NO_DESCRIPTORS), notes)

    def claim(self, image: Image, chances: Callable[[np.ndarray], dict[str, float]]) -> float:
        return 1 - chances(image.within_region())["other"]


MODALITY = ULTRASOUND = Ultrasound()


def _check_scan(kind: str | None, view: View, image: Image, request: Request) -> None:
    if image.colours is not None and _shows_flow(image.colours, view):
        raise OutOfScopeError(DOPPLER)
    if kind == "split-screen" or (kind != "other" and seam_strength(view.pixels) > _MAX_SEAM):
        raise OutOfScopeError(SPLIT_SCREEN)
    if kind == "other":
        raise OutOfScopeError(
            "the pixels don't look like a breast ultrasound scan (another organ, or another kind of picture?); "
            "send one B-mode picture from a linear probe, with the skin at the top"
        )
    if request.roi:
        check_box(request.roi, view, on_a_breast=False)
    elif view.is_tiny and not request.cropped:
        raise OutOfScopeError("too small for a whole scan; send the full size or, if it is one lesion, add --cropped")


def _shows_flow(colours: np.ndarray, view: View) -> bool:
    scan = view.resampled(colours)
    grey = scan.mean(axis=2, keepdims=True, dtype=np.float32) + 1
    tint = np.median((scan / grey)[grey[..., 0] >= grey.mean()][::16], axis=0)
    strong = (np.ptp(scan - grey * tint, axis=2) > _FLOW_SATURATION * colours.max()) * view.breast.mask
    return bool(cv2.morphologyEx(strong, cv2.MORPH_OPEN, np.ones((4, 4), np.uint8)).mean() > _FLOW_SHARE)
