"""What a kind of imaging has to say for itself. Other code asks it, and never compares its name."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Image, Pose
from mammo_infer.domain.request import Request
from mammo_infer.domain.view import View, Viewer

if TYPE_CHECKING:
    from pydicom import Dataset


class Scope(Protocol):
    """A network that says what kind of picture a view is."""

    def chances(self, view: View) -> dict[str, float]: ...

    def kind(self, view: View) -> str: ...


class Admitted(NamedTuple):
    """A picture that may be judged. `image` is the right way round, and `notes` go into the result."""

    image: Image
    view: View
    request: Request
    notes: tuple[str, ...]


class Concept(NamedTuple):
    """A SNOMED CT concept, for a DICOM report."""

    value: str
    meaning: str


class Modality(ABC):
    name: str  # also that of its shipped bundle, and of its recipe
    plural: str  # "this model reads ..."
    equipment: str  # "an ... image", as another modality refuses it
    dicom_codes: frozenset[str]
    procedure: Concept
    mass: Concept
    # Whether the pixels can show that it is a breast. If not, only a tag can.
    is_always_of_the_breast: bool
    takes_descriptors: bool
    limits: tuple[str, ...] = ()  # for the model card

    # How a bundle for it is made: the kinds of its parts, and the class of its views.
    view_kinds: tuple[str, ...]
    whole_view_kind: str
    scope_kind: str
    finder_kind: str
    view_class: type[View]
    is_upright: bool  # never to be turned upside down
    whole_image_recipe: str
    lesion_recipe: str  # for a bundle with no finder

    def is_named_by(self, facts: Facts) -> bool:
        return facts.modality_code in self.dicom_codes

    @abstractmethod
    def check_header(self, header: "Dataset", facts: Facts) -> None:
        """Raise `OutOfScopeError` if the tags show something that the model can't judge."""

    def orient(self, header: "Dataset", facts: Facts, pose: Pose) -> Pose:
        """With the turns that the tags call for."""
        return pose

    def check_pixels(self, image: Image) -> None:  # noqa: B027
        """The same for what the pixels show without a network."""

    @abstractmethod
    def admit(self, image: Image, view: View, viewer: Viewer, scope: Scope | None, request: Request) -> Admitted:
        """Raise `OutOfScopeError` unless the picture is what the request takes it for. `viewer` made `view`."""

    @abstractmethod
    def claim(self, image: Image, chances: Callable[[np.ndarray], dict[str, float]]) -> float:
        """How strongly it claims an untagged picture, from 0 to 1. `chances` runs its bundle's scope check."""
