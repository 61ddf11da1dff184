"""Refuse a picture that holds nothing, or a box that can hold no mass, in any modality."""

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import View

_MIN_SIDE = 16
_MAX_ELONGATION = 8


def check_has_content(view: View) -> None:
    if view.pixels.min() == view.pixels.max():
        raise OutOfScopeError("blank image; check the export, and the window that is stored in the file")
    short, long = sorted(view.pixels.shape)
    if short < _MIN_SIDE or long > _MAX_ELONGATION * short:
        raise OutOfScopeError("too small or too narrow a picture to judge; send it at its full size")


def check_box(box: Box, view: View, on_a_breast: bool) -> None:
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
