"""Where a breast has a label but no box, take the base finder's marks for its lesions, with that label."""

from pathlib import Path
from typing import Any

from mammo_export.data.split import FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import StoredImage, lesion_record, load_images
from mammo_export.data.views import calibration_images, write_index
from mammo_export.errors import DataError, RecipeError
from mammo_export.reuse.base import base_model
from mammo_export.stage import Base, StageSettings, Views, progress, say
from mammo_infer.calibration import DIGITS, Calibration
from mammo_infer.descriptors import NO_DESCRIPTORS
from mammo_infer.finder import Candidate, Finder
from mammo_infer.model import Model
from mammo_infer.preprocess.view import View

_MAX_LEFT_OUT = 0.2


class Settings(StageSettings):
    pass


def run(_settings: Settings, out: Path, views: Views, base: Base) -> None:
    model = base_model(base)
    if not model.finder:
        raise RecipeError("the bundle to start from has no finder, so every lesion needs a box or a mask")
    calibration_images(views)
    records, tried, left_out = [], 0, []
    for image in progress(load_images(views, [FIT, VALIDATION, HELD_OUT]), "finding marks"):
        record = image.shared_record()
        if not image.is_crop and not (image.fully_boxed and image.masses):
            tried += 1
            if model.scope and model.scope.kind(image.view()) != model.modality:
                left_out.append(image)
                continue
            record["lesions"] = [*record["lesions"], *_labelled_marks(image, model, model.finder)]
        records.append(record)
    if left_out:
        first = left_out[0].record["where"]
        problem = f"{len(left_out)} of {tried} images don't look like whole mammograms (the first: {first})"
        if len(left_out) > _MAX_LEFT_OUT * tried:
            raise DataError(f"{problem}. Give a crop a box that spans it, and invert a negative")
        say(f"  {problem}, and are left out")
    write_index(out, records, model.view)


def weighed_marks(view: View, candidates: list[Candidate], calibration: Calibration) -> list[Candidate]:
    """Those that have a say in the image's probability, with the boxes and scores that the runtime judges."""
    scored = [Candidate(view.mapping.to_copy(view.as_reported(box)), round(score, DIGITS)) for box, score in candidates]
    return [mark for rank, mark in enumerate(scored) if calibration.counts(rank, mark.score)]


def _labelled_marks(image: StoredImage, model: Model, finder: Finder) -> list[dict[str, Any]]:
    if image.malignant and any(mass.malignant for mass in image.masses):
        return []
    view = image.view()
    marks = weighed_marks(view, finder.find(view), model.calibration)
    marks = [mark for mark in marks if not any(mass.box.contains(*mark.box.centre) for mass in image.masses)]
    if image.record["role"] != FIT:  # these patients measure the result, so their label must not choose the mark
        marks = marks[:1]
    elif image.malignant and len(marks) > 1:  # only one of them need be the cancer
        marks = [
            max(
                marks,
                key=lambda mark: model.calibration.evidence(mark.score, model.logit(view, mark.box, NO_DESCRIPTORS)),
            )
        ]
    return [lesion_record(mark.box, "malignant" if image.malignant else "benign", marked=True) for mark in marks]
