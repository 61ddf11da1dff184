"""Test images with their true lesions."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from mammo_export.data.cases import Case
from mammo_export.errors import DataError
from mammo_export.stage import progress, say
from mammo_infer.errors import MammoError
from mammo_infer.geometry import Box
from mammo_infer.images import read_image
from mammo_infer.model import Model


@dataclass(frozen=True)
class Subject:
    image: Path
    patient: str
    cases: list[Case]
    masses: list[tuple[Case, Box]]
    is_crop: bool

    @property
    def malignant(self) -> bool:
        return any(case.malignant for case in self.cases)

    @property
    def normal(self) -> bool:
        return all(case.label == "normal" for case in self.cases)

    @property
    def fully_boxed(self) -> bool:
        return len(self.masses) == sum(case.label != "normal" for case in self.cases)


def load_subjects(model: Model, cases: list[Case]) -> tuple[list[Subject], int]:
    """The images that can be read, and how many can't."""
    by_image: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        by_image[case.image].append(case)
    subjects = []
    for image in progress(list(by_image), "reading images"):
        rows = by_image[image]
        try:
            view = model.view.view(read_image(Path(image)).pixels)
        except MammoError as error:
            say(f"{rows[0].where}: left out: {error}")
            continue
        whole = view.source if view.is_tiny else None
        boxes = [(case, case.lesion_box(view.source) or whole) for case in rows if case.label != "normal"]
        masses = [(case, box) for case, box in boxes if box]
        is_crop = view.is_tiny or any(view.is_crop_of(view.mapping.to_copy(box)) for _, box in masses)
        subjects.append(Subject(Path(image), rows[0].patient, rows, masses, is_crop))
    if not subjects:
        raise DataError("none of the test images can be read")
    return subjects, len(by_image) - len(subjects)
