"""Train a classifier: a teacher, a student distilled from one, or more epochs on a searched student."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, field_validator

from mammo_export.data.split import VALIDATION, TrainingRole
from mammo_export.data.store import load_lesions, without_crops
from mammo_export.errors import RecipeError
from mammo_export.files import read_json, write_json
from mammo_export.networks.backbones import build_backbone, known_backbone
from mammo_export.networks.classifier import Classifier, Fusion, FusionShape
from mammo_export.networks.framework import keras
from mammo_export.stage import REPORT_FILE, say
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, train
from mammo_export.training.objective import DistillationSettings, Objective, lesion_targets
from mammo_export.training.scoring import aucs, flip_features
from mammo_infer.preprocess.patches import PatchSpec


class Settings(DistillationSettings):
    patients: list[TrainingRole] = Field(["fit"], min_length=1)
    backbone: Annotated[str, AfterValidator(known_backbone)] = "mobilenet_v2"
    pretrained: bool = True
    fusion: FusionShape = FusionShape()
    # The fusion layers start from nothing, and at the backbone's rate would hardly learn the descriptors.
    fusion_learning_rate: float = Field(1e-3, gt=0)
    bfloat16: bool = False

    @field_validator("fusion")
    @classmethod
    def _layers_can_be_built(cls, shape: FusionShape) -> FusionShape:
        if min(shape[0:6:2]) < 1 or not all(0 <= percent < 100 for percent in (*shape[1::2], shape.image_share)):
            raise ValueError("each layer needs a unit, and the dropouts and the image's share are 0 to 99")
        return shape

    def check_inputs(self, roles: set[str]) -> None:
        if not roles & {"preprocessing", "start"}:
            raise RecipeError("it needs a 'preprocessing' input, or a 'start' that is a trained classifier")
        if "start" in roles and (fixed := self.model_fields_set & {"backbone", "pretrained", "fusion", "bfloat16"}):
            raise RecipeError(f"`{min(fixed)}` comes from its 'start'; set it in the stage that builds the network")


def run(
    settings: Settings,
    out: Path,
    views: Path,
    preprocessing: Path | None = None,
    start: Path | None = None,
    teacher: Path | None = None,
) -> None:
    keras.utils.set_random_seed(settings.seed)
    student = _starting_point(settings, preprocessing, start)
    taught_by = Classifier.load(teacher, allow_bfloat16=True) if teacher else None
    if taught_by and taught_by.patch != student.patch:
        raise RecipeError("a teacher and its student must take the same 'preprocessing' stage")
    sampler = LesionSampler(load_lesions(views, settings.patients), student.patch)

    def draw_batch(rng: np.random.Generator, _step: int) -> Batch:
        lesions, patches = sampler.draw(rng, settings.batch)
        return patches, *lesion_targets(lesions, rng)

    models, rates = [student.backbone, student.fusion.model], [settings.learning_rate, settings.fusion_learning_rate]
    train(
        models, Objective(student, taught_by, settings), draw_batch, settings.steps(sampler.epoch), settings, out, rates
    )
    student.save(out)

    if VALIDATION not in settings.patients:
        lesions = without_crops(load_lesions(views, [VALIDATION]))
        scores = aucs(student.fusion, flip_features(student.backbone, student.patch, lesions), lesions)
        write_json(out / REPORT_FILE, {"validation_auc": scores, "parameters": student.whole().count_params()})
        say("  validation AUC: " + ", ".join(f"{way} {auc:.3f}" for way, auc in scores.items()))


def _starting_point(settings: Settings, preprocessing: Path | None, start: Path | None) -> Classifier:
    if start:
        return Classifier.load(start)
    assert preprocessing  # see check_inputs
    patch = PatchSpec(**read_json(preprocessing / "patch.json"))
    backbone = build_backbone(settings.backbone, patch.size, settings.pretrained, settings.bfloat16)
    return Classifier(settings.backbone, backbone, Fusion(settings.fusion, backbone.output_shape[-1]), patch)
