"""Add a finder's false alarms to the training lesions, so that the classifier learns that they are no cancers."""

from pathlib import Path
from typing import Any

from pydantic import Field

from mammo_export.data.roles import FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import has_three_classes, lesion_record, load_images
from mammo_export.data.views import write_index
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import EXAMINING, Workload
from mammo_export.workspace.contents import BundlePart, Views
from mammo_export.workspace.parts import load_stage_part
from mammo_export.workspace.progress import progress, say
from mammo_export.workspace.settings import StageSettings


class Settings(StageSettings):
    per_image: float = Field(0.5, gt=0)
    """How many to add for each image, on average. Those with the highest scores are taken."""


class AddFalseAlarms(Stage[Settings]):
    """Adds a finder's best marks that touch no mass. A classifier that trains on these views takes them for benign or,
    with three classes, for normal."""

    kind, makes, revision = "add-false-alarms", Views, 1

    def run(self, out: Path, views: Views, finder: BundlePart) -> None:
        images, find = load_images(views, [FIT, VALIDATION, HELD_OUT]), load_stage_part(finder).find
        searched = [number for number, image in enumerate(images) if image.fully_boxed and not image.is_crop]
        alarms = [
            (score, number, box)
            for number in progress(searched, "finding false alarms")
            for box, score in find(images[number].view())
            # A mark that only touches a mass may be part of it.
            if not any(box.intersection(mass.box).area > 0 for mass in images[number].masses)
        ]
        records: list[dict[str, Any]] = [image.shared_record() | {"false_alarms": []} for image in images]
        taken = sorted(alarms, reverse=True)[: round(self.settings.per_image * len(searched))]
        label = "normal" if has_three_classes([each for image in images for each in image.lesions]) else "benign"
        for _, number, box in taken:
            records[number]["false_alarms"].append(lesion_record(box, label, marked=True))
        write_index(out, records, load_stage_part(views))
        say(f"  took {len(taken)} of {len(alarms)}")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.images * EXAMINING
