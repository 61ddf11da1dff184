"""Where a breast has a label but no box, take the base finder's marks for its lesions, with that label."""

from pathlib import Path
from typing import Any

from mammo_export.bundles.base import base_model
from mammo_export.data.marks import weighed_marks
from mammo_export.data.roles import FIT, HELD_OUT, VALIDATION, Shares
from mammo_export.data.store import StoredImage, lesion_record, load_images
from mammo_export.data.views import calibration_images, write_index
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import EXAMINING, Workload
from mammo_export.workspace.contents import Base, Views
from mammo_export.workspace.errors import DataError, RecipeError
from mammo_export.workspace.progress import progress, say
from mammo_export.workspace.settings import StageSettings
from mammo_infer.analysis.model import Model
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.finder import Finder

_MAX_LEFT_OUT = 0.2


class LabelMarks(Stage[StageSettings]):
    """Where a breast has a label but no box, takes the marks of the base's finder for its lesions."""

    kind, makes, revision = "label-marks", Views, 1

    def run(self, out: Path, views: Views, base: Base) -> None:
        model = base_model(base)
        if not model.masses.finder:
            raise RecipeError("the bundle to start from has no finder, so every lesion needs a box or a mask")
        calibration_images(views)
        records, tried, left_out = [], 0, []
        for image in progress(load_images(views, [FIT, VALIDATION, HELD_OUT]), "finding marks"):
            record = image.shared_record()
            if not image.is_crop and not (image.fully_boxed and image.masses):
                tried += 1
                if model.scope and not model.scope.accepts(image.view()):
                    left_out.append(image)
                    continue
                record["lesions"] = [*record["lesions"], *_labelled_marks(image, model, model.masses.finder)]
            records.append(record)
        if left_out:
            first = left_out[0].record["where"]
            problem = f"{len(left_out)} of {tried} images don't look like whole mammograms (the first: {first})"
            if len(left_out) > _MAX_LEFT_OUT * tried:
                raise DataError(f"{problem}. Give a crop a box that spans it, and invert a negative")
            say(f"  {problem}, and are left out")
        write_index(out, records, model.view)

    def check(self, recipe: Recipe) -> None:
        if (shares := recipe.settings_of(Shares)) and shares.fold_count:
            raise RecipeError("folds can't be used with breast labels, which choose among marks; set `folds = 1`")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.images * EXAMINING


def _labelled_marks(image: StoredImage, model: Model, finder: Finder) -> list[dict[str, Any]]:
    if image.malignant and any(mass.malignant for mass in image.masses):
        return []
    view = image.view()
    marks = weighed_marks(view, finder.find(view), model.masses.calibration)
    marks = [mark for mark in marks if not any(mass.box.contains(*mark.box.centre) for mass in image.masses)]
    if image.record["role"] != FIT:  # these patients measure the result, so their label must not choose the mark
        marks = marks[:1]
    elif image.malignant and len(marks) > 1:  # only one of them need be the cancer
        marks = [
            max(
                marks,
                key=lambda mark: model.masses.calibration.evidence(
                    mark.score, model.masses.logit(view, mark.box, NO_DESCRIPTORS)
                ),
            )
        ]
    return [lesion_record(mark.box, "malignant" if image.malignant else "benign", marked=True) for mark in marks]
