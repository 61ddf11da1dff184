"""Train a classifier: a teacher, a student distilled from one, or more epochs on a searched student."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, field_validator

from mammo_export.data.split import VALIDATION, TrainingRole
from mammo_export.data.store import (
    Lesion,
    evenly,
    has_three_classes,
    labels_of,
    load_false_alarms,
    load_lesions,
    without_crops,
)
from mammo_export.errors import DataError, RecipeError
from mammo_export.evaluation.no_pixels import no_pixel_aucs
from mammo_export.evaluation.statistics import auc
from mammo_export.files import write_json
from mammo_export.networks.backbones import BACKBONES, Layout, build_backbone, download_weights, known_backbone
from mammo_export.networks.classifier import Classifier, Fusion, FusionShape, build_locator, linear_output
from mammo_export.networks.devices import training_devices
from mammo_export.networks.framework import layers, start_afresh, tf
from mammo_export.networks.weights import freeze_lowest
from mammo_export.search.preprocessing import read_choice
from mammo_export.stage import REPORT_FILE, FloatClassifier, Generator, Preprocessing, Views, say
from mammo_export.training.gan import Painter
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, train
from mammo_export.training.objective import DistillationSettings, Objective, cross_entropy
from mammo_export.training.schedule import Validation
from mammo_export.training.scoring import logits_by_way
from mammo_export.training.targets import SIDE_COLUMNS, lesion_targets, side_targets
from mammo_infer.descriptors import NO_DESCRIPTORS

_MAX_VALIDATED = 256
_GENERATED_SHARE = 0.25
_BUILDING = {"backbone", "pretrained", "fusion", "bfloat16", "width", "top", "locate"}


class Settings(Layout, DistillationSettings):
    patients: list[TrainingRole] = Field(["fit"], min_length=1)
    backbone: Annotated[str, AfterValidator(known_backbone)] = "mobilenet_v2"
    pretrained: bool = True
    fusion: FusionShape = FusionShape()
    # The fusion layers start from nothing, and at the backbone's rate would hardly learn the descriptors.
    fusion_learning_rate: float = Field(1e-3, gt=0)
    bfloat16: bool = False
    trainable: Literal["all", "batch-norm"] | None = None  # of the backbone's layers
    frozen: float | None = Field(None, ge=0, le=1)  # the share of its layers, from the bottom, that don't train
    locate: bool | None = None  # also say where the mass lies, in an image that is classified whole
    generated_share: float | None = Field(None, gt=0, le=1)  # of each batch, with a 'generator' input
    patience: int | None = Field(None, ge=1)  # epochs without a better validation loss

    @field_validator("fusion")
    @classmethod
    def _layers_can_be_built(cls, shape: FusionShape) -> FusionShape:
        if min(shape[0:6:2]) < 1 or not all(0 <= percent < 100 for percent in (*shape[1::2], shape.image_share)):
            raise ValueError("each layer needs a unit, and the dropouts and the image's share are 0 to 99")
        return shape

    def check_inputs(self, roles: set[str]) -> None:
        if not roles & {"preprocessing", "start"}:
            raise RecipeError("it needs a 'preprocessing' input, or a 'start' that is a trained classifier")
        if self.patience and VALIDATION in self.patients:
            raise RecipeError("`patience` watches the validation patients, so they can't be among its `patients`")
        if "start" in roles and (fixed := self.model_fields_set & _BUILDING):
            raise RecipeError(f"`{min(fixed)}` comes from its 'start'; set it in the stage that builds the network")
        if self.width and not BACKBONES[self.backbone].width:
            raise RecipeError(f"{self.backbone} has no `width`")

    def download(self, roles: set[str]) -> None:
        if self.pretrained and "start" not in roles:
            download_weights(self.backbone)


def run(
    settings: Settings,
    out: Path,
    views: Views,
    preprocessing: Preprocessing | None = None,
    start: FloatClassifier | None = None,
    teacher: FloatClassifier | None = None,
    generator: Generator | None = None,
) -> None:
    start_afresh(settings.seed)
    training = load_lesions(views, settings.patients)
    unseen = [] if VALIDATION in settings.patients else without_crops(load_lesions(views, [VALIDATION]))
    with training_devices():
        student = Classifier.load(start) if start else _untrained(settings, preprocessing, training)
        _freeze(student, settings)
        painter = Painter.load(generator) if generator else None
        taught_by = Classifier.load(teacher, allow_bfloat16=True) if teacher else None
        describer = linear_output(student.backbone, "described", len(SIDE_COLUMNS)) if settings.side_tasks else None
        feeding = student.fusion.feeding
        sampler = LesionSampler(training + load_false_alarms(views, settings.patients), student.patch, feeding)

        def draw_batch(rng: np.random.Generator, _step: int) -> Batch:
            lesions, patches, places = sampler.draw_with_places(rng, settings.batch)
            classes, descriptors = lesion_targets(lesions, feeding, rng)
            if painter:
                some = slice(math.ceil(settings.batch * (settings.generated_share or _GENERATED_SHARE)))
                patches[some] = painter.paint(patches[some], classes[some], rng)
            return patches, places, classes, descriptors, side_targets(lesions)

        models = [*student.models().values(), *([describer] if describer else [])]
        epoch = math.ceil(sampler.epoch / settings.batch)
        train(
            models,
            Objective(student, taught_by, settings, describer),
            draw_batch,
            settings.steps(sampler.epoch),
            settings,
            out,
            [settings.learning_rate] + [settings.fusion_learning_rate] * (len(models) - 1),
            Validation(_validation_loss(student, unseen), epoch, settings.patience) if unseen else None,
        )
    student.save(out)

    if unseen:
        scores = {way: auc(labels_of(unseen), logits) for way, logits in logits_by_way(student, unseen).items()}
        report = {"validation_auc": scores, "parameters": student.whole().count_params()}
        write_json(out / REPORT_FILE, report | {"no_pixel_auc": no_pixel_aucs(without_crops(training), unseen)})
        say("  validation AUC: " + ", ".join(f"{way} {score:.3f}" for way, score in scores.items()))


def _untrained(settings: Settings, preprocessing: Path | None, lesions: list[Lesion]) -> Classifier:
    assert preprocessing  # see check_inputs
    patch, feeding = read_choice(preprocessing)
    if settings.locate and not any(lesion.image.main_mass for lesion in lesions):
        raise DataError("`locate` needs whole images, some of them with a box. Add boxes, or set `locate = false`")
    backbone = build_backbone(settings.backbone, patch.size, settings.pretrained, settings.bfloat16, settings.layout())
    fusion = Fusion(settings.fusion, backbone.output_shape[-1], feeding, has_three_classes(lesions))
    locator = build_locator(backbone) if settings.locate else None
    return Classifier(settings.backbone, backbone, fusion, patch, settings.layout(), locator)


def _freeze(student: Classifier, settings: Settings) -> None:
    """A new top always trains."""
    inherited = [layer for layer in student.backbone.layers if layer.weights and not layer.name.startswith("top")]
    for layer in inherited:
        layer.trainable = settings.trainable != "batch-norm" or isinstance(layer, layers.BatchNormalization)
    freeze_lowest(inherited, settings.frozen)


def _validation_loss(student: Classifier, lesions: list[Lesion]) -> Callable[[], float]:
    """Of the labels alone, with the descriptors only if the network always gets them."""
    lesions = evenly(lesions, _MAX_VALIDATED)
    feeding = student.fusion.feeding
    patches = np.stack([student.patch.patch(lesion.image.view(), lesion.box) for lesion in lesions])[..., None]
    descriptors = feeding.encode([lesion.descriptors if feeding.branches else NO_DESCRIPTORS for lesion in lesions])
    forward = tf.function(lambda some: student.backbone(some, training=False), reduce_retracing=True)

    def loss() -> float:
        features = np.concatenate([forward(patches[start : start + 32]) for start in range(0, len(patches), 32)])
        return float(cross_entropy(labels_of(lesions), student.fusion.logits(features, descriptors)))

    return loss
