"""Add false alarms and plain tissue to the training lesions, so that the classifier learns that they are no cancers."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from mammo_export.data.plain_tissue import plain_boxes
from mammo_export.data.roles import FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import StoredImage, has_three_classes, lesion_record, load_images
from mammo_export.data.views import write_index
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import EXAMINING, Workload
from mammo_export.workspace.contents import BundlePart, Views
from mammo_export.workspace.parts import load_stage_part
from mammo_export.workspace.progress import progress, say
from mammo_export.workspace.settings import Added, StageSettings
from mammo_infer.domain.geometry import Box
from mammo_infer.parts.finder import Finder


class Settings(StageSettings):
    per_image: float = Field(0.5, gt=0)
    """How many of the `finder`'s marks to add for each image, on average. Those with the highest scores are taken."""
    plain: Added[float] = Field(0, ge=0, le=10)
    """How many boxes to add at random places in the tissue, for each image."""


class AddFalseAlarms(Stage[Settings]):
    """Adds a finder's best marks that touch no mass, and boxes on plain tissue. A classifier that trains on these views
    takes them for benign or, with three classes, for normal."""

    kind, makes, revision = "add-false-alarms", Views, 1

    def run(self, out: Path, views: Views, finder: BundlePart | None = None) -> None:
        images, settings = load_images(views, [FIT, VALIDATION, HELD_OUT]), self.settings
        taken = _best_alarms(images, load_stage_part(finder), settings.per_image) if finder else []
        taken += plain_boxes(images, settings.plain, np.random.default_rng(settings.seed))
        records: list[dict[str, Any]] = [image.shared_record() | {"false_alarms": []} for image in images]
        label = "normal" if has_three_classes([each for image in images for each in image.lesions]) else "benign"
        for number, box in taken:
            records[number]["false_alarms"].append(lesion_record(box, label, marked=True))
        write_index(out, records, load_stage_part(views))
        say(f"  added {len(taken)}")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.images * EXAMINING * ("finder" in self.inputs)


def _best_alarms(images: list[StoredImage], finder: Finder, per_image: float) -> list[tuple[int, Box]]:
    searched = [number for number, image in enumerate(images) if image.fully_boxed and not image.is_crop]
    alarms = [
        (score, number, box)
        for number in progress(searched, "finding false alarms")
        for box, score in finder.find(images[number].view())
        # A mark that only touches a mass may be part of it.
        if not any(box.intersection(mass.box).area > 0 for mass in images[number].masses)
    ]
    return [(number, box) for _, number, box in sorted(alarms, reverse=True)[: round(per_image * len(searched))]]
