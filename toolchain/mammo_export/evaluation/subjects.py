"""Test images with their true lesions."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from mammo_export.data.cases import CLASSES, Case
from mammo_export.errors import DataError
from mammo_export.evaluation.decisions import Answer
from mammo_export.stage import progress, say
from mammo_infer.errors import MammoError
from mammo_infer.facts import SIDES
from mammo_infer.geometry import Box
from mammo_infer.images import read_image
from mammo_infer.model import Model
from mammo_infer.result import Result

_SIZES = ((0.05, "0-5%"), (0.08, "5-8%"), (float("inf"), "8% or more"))


@dataclass(frozen=True)
class Subject:
    image: Path
    patient: str
    cases: list[Case]
    masses: list[tuple[Case, Box]]
    is_crop: bool
    length: float  # of the image's long side
    side: str | None
    view: str | None

    @property
    def normal(self) -> bool:
        return all(case.label == "normal" for case in self.cases)

    @property
    def fully_boxed(self) -> bool:
        return len(self.masses) == sum(case.label != "normal" for case in self.cases)

    def answer(self, result: Result, mass: tuple[Case, Box] | None = None) -> Answer:
        """The result for one of its masses, or for all of it."""
        worst = max(self.cases, key=lambda case: CLASSES.index(case.label))
        case, boxes = (mass[0], [mass[1]]) if mass else (worst, [box for _, box in self.masses])
        share = max((box.side / self.length for box in boxes if not self.is_crop), default=None)
        groups = {
            "Density": " ABCD"[case.descriptors.density or 0].strip(),
            "View": self.view,
            "Size, of the image's long side": next((name for limit, name in _SIZES if share and share < limit), None),
        }
        return Answer(case, boxes, replace(result, side=self.side, view=self.view), groups)


def load_subjects(model: Model, cases: list[Case], columns: dict[str, dict[str, str]]) -> tuple[list[Subject], int]:
    """The images that can be read, and how many can't. `columns` holds the manifests' cells, by row."""
    by_image: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        by_image[case.image].append(case)
    subjects = []
    for image in progress(list(by_image), "reading images"):
        rows = by_image[image]
        try:
            grey = read_image(Path(image), modality=model.modality)
        except MammoError as error:
            say(f"{rows[0].where}: left out: {error}")
            continue
        view = model.view.view(grey.within_region())
        boxes = [(case, box) for case in rows if (box := case.box_on(view))]
        is_crop = view.is_crop_of_any(view.mapping.to_copy(box) for _, box in boxes)
        masses = [(case, box) for case, box in boxes if case.label != "normal" or model.calibration.normal_mass]
        cells = columns.get(rows[0].where, {})
        side = grey.facts.side or SIDES.get(cells.get("side", "").strip().upper())
        projection = grey.facts.view or cells.get("view", "").strip().upper() or None
        subjects.append(
            Subject(Path(image), rows[0].patient, rows, masses, is_crop, view.source.side, side, projection)
        )
    if not subjects:
        raise DataError("none of the test images can be read")
    return subjects, len(by_image) - len(subjects)
