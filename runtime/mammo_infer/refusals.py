"""Refuse a picture, or a box, that is not what the request takes it for."""

import cv2
import numpy as np

from mammo_infer.errors import DOPPLER, SPLIT_SCREEN, OutOfScopeError
from mammo_infer.geometry import Box
from mammo_infer.images.grey import GreyImage
from mammo_infer.preprocess.scan_area import seam_strength
from mammo_infer.preprocess.view import View
from mammo_infer.request import Request

_MAX_SEAM = 4  # single scans stay under 3.2
_MIN_SIDE = 16
_MAX_ELONGATION = 8
# Flow is drawn in colours that are far from the scan's own tint, and in patches thicker than calipers and text.
_FLOW_SATURATION, _FLOW_SHARE = 0.35, 0.002


def check_has_content(view: View) -> None:
    if view.pixels.min() == view.pixels.max():
        raise OutOfScopeError("blank image; check the export, and the window that is stored in the file")
    short, long = sorted(view.pixels.shape)
    if short < _MIN_SIDE or long > _MAX_ELONGATION * short:
        raise OutOfScopeError("too small or too narrow a picture to judge; send it at its full size")


def check_kind(kind: str | None, view: View, roi: Box | None, cropped: bool) -> None:
    """`kind` is None for a bundle that has no scope check."""
    if kind in ("other", "negative"):
        raise OutOfScopeError(
            "the pixels don't look like a mammogram (a photograph, text, noise or another kind of scan?); "
            "send one standard view of one breast in each file"
        )
    if roi:
        _check_box(roi, view, on_a_breast=kind == "mammogram")
    elif cropped:
        if kind == "mammogram" and not view.is_tiny:
            raise OutOfScopeError("a whole mammogram, not one lesion; drop --cropped, or give the lesion with --roi")
    elif kind == "crop":
        raise OutOfScopeError("looks like part of a breast; send the whole view or, if it is one lesion, add --cropped")
    elif view.is_tiny:
        raise OutOfScopeError(
            "too small for a whole mammogram; send the full size or, if it is one lesion, add --cropped"
        )


def check_scan(kind: str | None, view: View, image: GreyImage, request: Request) -> None:
    if image.colours is not None and _shows_flow(image.colours, view):
        raise OutOfScopeError(DOPPLER)
    if kind == "split-screen" or (kind != "other" and seam_strength(view.pixels) > _MAX_SEAM):
        raise OutOfScopeError(SPLIT_SCREEN)
    if kind == "other":
        raise OutOfScopeError(
            "the pixels don't look like an ultrasound scan; send one B-mode picture, with the skin at the top"
        )
    if request.roi:
        _check_box(request.roi, view, on_a_breast=False)
    elif view.is_tiny and not request.cropped:
        raise OutOfScopeError("too small for a whole scan; send the full size or, if it is one lesion, add --cropped")


def _shows_flow(colours: np.ndarray, view: View) -> bool:
    x, y, width, height = map(int, view.mapping.to_source(view.frame).rounded())
    scan = cv2.resize(colours[y : y + height, x : x + width], view.pixels.shape[::-1], interpolation=cv2.INTER_NEAREST)
    grey = scan.mean(axis=2, keepdims=True, dtype=np.float32) + 1
    tint = np.median((scan / grey)[grey[..., 0] >= grey.mean()][::16], axis=0)
    strong = (np.ptp(scan - grey * tint, axis=2) > _FLOW_SATURATION * colours.max()) * view.breast.mask
    return bool(cv2.morphologyEx(strong, cv2.MORPH_OPEN, np.ones((4, 4), np.uint8)).mean() > _FLOW_SHARE)


def _check_box(box: Box, view: View, on_a_breast: bool) -> None:
    advice = "give X,Y,W,H around the mass, in the image's own pixels from the top left"
    if not view.source.contains(*box.centre) or box.side > 1.5 * view.source.side:
        raise OutOfScopeError(f"the box lies outside the {view.source.width}x{view.source.height} image; {advice}")
    lesion = view.mapping.to_copy(box)
    if not view.frame.intersection(lesion.core).area or (on_a_breast and not view.breast.touches(lesion.core)):
        raise OutOfScopeError(f"the box lies on the background, not on the breast; {advice}")
    if lesion.side < 4:
        raise OutOfScopeError(f"the box is too small to hold a mass; {advice}")
    if on_a_breast and not view.is_tiny and lesion.area > 0.8 * view.breast.box.area:
        raise OutOfScopeError(f"the box covers the whole breast; leave it out to search the image, or {advice}")
