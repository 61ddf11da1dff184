"""The test rows, and their images with the true lesions."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from mammo_export.data.cases import Case, read_cases
from mammo_export.data.normal_boxes import without_spanning_boxes
from mammo_export.data.roles import TEST, check_no_overlap, known_roles
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.progress import progress, say
from mammo_infer.analysis.model import Model
from mammo_infer.domain.errors import MammoError
from mammo_infer.domain.geometry import Box
from mammo_infer.parts.bundle import Bundle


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
    study: str | None = None

    @property
    def normal(self) -> bool:
        return all(case.label == "normal" for case in self.cases)

    @property
    def fully_boxed(self) -> bool:
        return len(self.masses) == sum(case.label != "normal" for case in self.cases)


def load_subjects(model: Model, cases: list[Case], columns: dict[str, dict[str, str]]) -> tuple[list[Subject], int]:
    """The images that can be read, and how many can't. `columns` holds the manifests' cells, by row."""
    by_image: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        by_image[case.image].append(case)
    subjects = []
    for image in progress(list(by_image), "reading images"):
        rows = by_image[image]
        try:
            grey = model.read(image)
        except MammoError as error:
            say(f"{rows[0].where}: left out: {error}")
            continue
        view = model.view.view_of(grey)
        rows = without_spanning_boxes(rows, view, model.scope)
        boxes = [(case, box) for case in rows if (box := case.box_on(view))]
        is_crop = view.is_crop_of_any(view.mapping.to_copy(box) for _, box in boxes)
        masses = [(case, box) for case, box in boxes if case.label != "normal" or model.masses.calibration.normal_mass]
        cells = columns.get(rows[0].where, {})
        side = grey.facts.side or rows[0].side
        projection = grey.facts.view or rows[0].view
        study = grey.facts.study or cells.get("study", "").strip() or None
        subjects.append(
            Subject(Path(image), rows[0].patient, rows, masses, is_crop, view.source.side, side, projection, study)
        )
    if not subjects:
        raise DataError("none of the test images can be read")
    return subjects, len(by_image) - len(subjects)


def rows_to_test(manifests: list[Path], bundle: Bundle) -> tuple[list[Case], list[Case]]:
    """Those, and the manifests' training rows."""
    cases = read_cases(manifests)
    check_no_overlap(cases)
    training = [case for case in cases if case.split not in (TEST, None)]
    seen = {case.patient for case in training}
    tested = [case for case in cases if case.patient not in seen]
    if not tested:
        raise DataError("no row has the split 'test'")
    _refuse_training_patients(tested, bundle.folder.parent)
    return tested, training


def _refuse_training_patients(tested: list[Case], run_folder: Path) -> None:
    """A bundle names no patient, but the run folder around it does."""
    roles = known_roles(run_folder)
    for case in tested:
        if roles.get(case.patient, TEST) != TEST:
            raise DataError(
                f"{case.where}: this bundle was trained on patient {case.patient}; "
                f"the patients that it never saw are in {run_folder / 'test.csv'}"
            )
