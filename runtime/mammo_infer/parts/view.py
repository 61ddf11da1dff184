"""The view as a part of a bundle."""

from msgspec import Struct

from mammo_infer.engines import EngineChoice
from mammo_infer.parts.index import Size
from mammo_infer.parts.part import Part
from mammo_infer.preprocess.steps import Step
from mammo_infer.preprocess.view import ReducedViewSpec, ScanViewSpec, ViewSpec

# Each kind's class, and whether the image is classified whole.
VIEW_KINDS: dict[str, tuple[type[ViewSpec], bool]] = {
    "trimmed": (ViewSpec, False),
    "reduced": (ReducedViewSpec, False),
    "whole": (ViewSpec, True),
    "scan": (ScanViewSpec, False),
    "whole-scan": (ScanViewSpec, True),
}


class _Settings(Struct):
    size: Size
    steps: list[Step]


def view_of_kind(kind: str, size: int, steps: list[Step]) -> ViewSpec:
    spec, whole = VIEW_KINDS[kind]
    return spec(size, steps, whole)


def kind_of_view(view: ViewSpec) -> str:
    return next(kind for kind, made in VIEW_KINDS.items() if made == (type(view), view.whole))


def load_view(part: Part, _engine: EngineChoice) -> ViewSpec:
    settings = part.settings(_Settings)
    return view_of_kind(part.kind, settings.size, settings.steps)
