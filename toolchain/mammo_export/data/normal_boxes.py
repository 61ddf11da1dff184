"""A box that spans a normal image marks it as a crop, unless the image is plainly a whole breast."""

from dataclasses import replace

from mammo_export.data.cases import Case
from mammo_infer.domain.view import View
from mammo_infer.parts.scope import ScopeCheck


def without_spanning_boxes(cases: list[Case], view: View, scope: ScopeCheck | None) -> list[Case]:
    """One image's rows. Taken for a crop, a normal breast would be missing from all that whole images measure."""
    spanning = [case for case in cases if case.label == "normal" and case.box and case.box_on(view)]
    if not spanning or view.is_tiny or not scope or not scope.accepts(view):
        return cases
    return [replace(case, box=None) if case in spanning else case for case in cases]
