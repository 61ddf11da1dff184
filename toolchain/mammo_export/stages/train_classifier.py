"""Train a classifier: a teacher, a student distilled from one, or more epochs on a searched student."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, field_validator

from mammo_export.data.roles import VALIDATION, TrainingRole
from mammo_export.data.store import (
    Lesion,
    evenly,
    has_three_classes,
    labels_of,
    load_false_alarms,
    load_lesions,
    without_crops,
)
from mammo_export.metrics.statistics import auc
from mammo_export.networks.backbones import BACKBONES, Layout, build_backbone, download_weights, known_backbone
from mammo_export.networks.classifier import Classifier, Fusion, FusionShape, build_locator, linear_output
from mammo_export.networks.devices import training_devices
from mammo_export.networks.framework import layers, start_afresh, tf
from mammo_export.networks.weights import freeze_lowest
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload, training_seconds
from mammo_export.stages.shared import choice_behind, patch_cost
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, train
from mammo_export.training.no_pixels import no_pixel_aucs
from mammo_export.training.objective import DistillationSettings, Objective, cross_entropy
from mammo_export.training.painter import Painter
from mammo_export.training.preprocessing import DESIGN_FILE, read_choice
from mammo_export.training.schedule import Validation
from mammo_export.training.scoring import logits_by_set
from mammo_export.training.targets import SIDE_COLUMNS, lesion_targets, side_targets
from mammo_export.workspace.contents import (
    REPORT_FILE,
    SOFT_LABELS_FILE,
    FloatClassifier,
    GanGenerator,
    Preprocessing,
    SoftLabels,
    Views,
)
from mammo_export.workspace.errors import DataError, RecipeError
from mammo_export.workspace.files import read_json, write_json
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import Added
from mammo_infer.domain.descriptors import NO_DESCRIPTORS

_MAX_VALIDATED = 256
_BUILDING = {"backbone", "pretrained", "fusion", "bfloat16", "width", "depth", "top", "locate"}


class Settings(Layout, DistillationSettings):
    patients: list[TrainingRole] = Field(["fit"], min_length=1)
    """The roles of the patients whom it trains on."""
    backbone: Annotated[str, AfterValidator(known_backbone)] = "mobilenet_v2"
    """The network that looks at the patch."""
    pretrained: bool = True
    """Start from ImageNet weights."""
    fusion: FusionShape = FusionShape()
    """The layers above the backbone: the units and the percentage of dropout of the image's layer, of the descriptors'
    and of the joint one, and then the image's share in percent."""
    fusion_learning_rate: float = Field(1e-3, gt=0)
    """The rate of those layers. They start from nothing, and at the backbone's would hardly learn the descriptors."""
    bfloat16: bool = False
    """Speed up a large backbone on a processor that has this format."""
    trainable: Added[Literal["all", "batch-norm"]] = "all"
    """Which of the backbone's layers train."""
    frozen: Added[float] = Field(0, ge=0, le=1)
    """The share of the backbone's layers, from the bottom, that don't train."""
    locate: Added[bool] = False
    """Add an output for where the mass lies, in an image that is classified whole."""
    generated_share: Added[float] = Field(0.25, gt=0, le=1)
    """The share of each batch that a `generator` paints."""
    patience: Added[int] = Field(0, ge=0)
    """Stop after this many epochs with no better validation loss, and keep the best epoch's weights. Every two such
    epochs cut the rate to a fifth, down to a tenth. With 0, it trains for all of its epochs and keeps the last."""

    @field_validator("fusion")
    @classmethod
    def _layers_can_be_built(cls, shape: FusionShape) -> FusionShape:
        if min(shape[0:6:2]) < 1 or not all(0 <= percent < 100 for percent in (*shape[1::2], shape.image_share)):
            raise ValueError("each layer needs a unit, and the dropouts and the image's share are 0 to 99")
        return shape


class TrainClassifier(Stage[Settings]):
    """Trains a classifier: a new one, or its `start` further. A `teacher` or `soft_labels` distils it."""

    kind, makes, revision = "train-classifier", FloatClassifier, 1
    trains = True

    def run(
        self,
        out: Path,
        views: Views,
        preprocessing: Preprocessing | None = None,
        start: FloatClassifier | None = None,
        teacher: FloatClassifier | None = None,
        generator: GanGenerator | None = None,
        soft_labels: SoftLabels | None = None,
    ) -> None:
        settings = self.settings
        start_afresh(settings.seed)
        training = load_lesions(views, settings.patients)
        unseen = [] if VALIDATION in settings.patients else without_crops(load_lesions(views, [VALIDATION]))
        taught = read_json(soft_labels / SOFT_LABELS_FILE) if soft_labels else None
        with training_devices():
            student = Classifier.load(start) if start else _untrained(settings, preprocessing, training)
            _freeze(student, settings)
            painter = Painter.load(generator) if generator else None
            taught_by = Classifier.load(teacher, allow_bfloat16=True) if teacher else None
            describer = linear_output(student.backbone, "described", len(SIDE_COLUMNS)) if settings.side_tasks else None
            input_settings = student.fusion.input_settings
            sampler = LesionSampler(
                training + load_false_alarms(views, settings.patients), student.patch, input_settings
            )

            def draw_batch(rng: np.random.Generator, _step: int) -> Batch:
                lesions, patches, places = sampler.draw_with_places(rng, settings.batch)
                classes, descriptors = lesion_targets(lesions, input_settings, rng)
                if painter:
                    some = slice(math.ceil(settings.batch * settings.generated_share))
                    patches[some] = painter.paint(patches[some], classes[some], rng)
                told = [np.array([taught[each.key] for each in lesions], np.float32)] if taught else []
                return patches, places, classes, descriptors, side_targets(lesions), *told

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
            scores = {
                set_name: auc(labels_of(unseen), logits) for set_name, logits in logits_by_set(student, unseen).items()
            }
            report = {"validation_auc": scores, "parameters": student.whole().count_params()}
            write_json(out / REPORT_FILE, report | {"no_pixel_auc": no_pixel_aucs(without_crops(training), unseen)})
            say("  validation AUC: " + ", ".join(f"{set_name} {score:.3f}" for set_name, score in scores.items()))

    def key(self, digests: dict[str, str]) -> list[object]:
        """Keeping the best epoch is a revision of only those stages that have `patience`."""
        return [*super().key(digests), *["best epoch"] * bool(self.settings.patience)]

    def check(self, recipe: Recipe) -> None:
        settings, origin = self.settings, recipe.origin(self)
        if not self.inputs.keys() & {"preprocessing", "start"}:
            raise RecipeError("it needs a 'preprocessing' input, or a 'start' that is a trained classifier")
        if {"teacher", "soft_labels"} <= self.inputs.keys():
            raise RecipeError("it learns from a 'teacher' or from 'soft_labels', not from both")
        if "soft_labels" in self.inputs and recipe[self.inputs["soft_labels"]].inputs["views"] != self.inputs["views"]:
            raise RecipeError("its 'soft_labels' must be of the same 'views' stage as its own")
        if settings.patience and VALIDATION in settings.patients:
            raise RecipeError("`patience` watches the validation patients, so they can't be among its `patients`")
        if "start" in self.inputs and (fixed := settings.model_fields_set & _BUILDING):
            raise RecipeError(f"`{min(fixed)}` comes from its 'start'; set it in the stage that builds the network")
        for name, takes in (
            ("width", BACKBONES[settings.backbone].takes_width),
            ("depth", BACKBONES[settings.backbone].takes_depth),
        ):
            if name in settings.model_fields_set and not takes:
                raise RecipeError(f"{settings.backbone} has no `{name}`")
        for role, pair in (
            ("generator", "a GAN and the classifier that it paints for"),
            ("teacher", "a teacher and its student"),
        ):
            other = recipe.origin(recipe[self.inputs[role]]) if role in self.inputs else origin
            if (
                len({"preprocessing" in each.inputs and choice_behind(each, recipe).name for each in (other, origin)})
                > 1
            ):
                raise RecipeError(f"{pair} must take the same 'preprocessing' stage")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        settings, (cost, copies) = self.settings, patch_cost(self, work, recipe)
        cost *= (0.75 if settings.trainable == "batch-norm" else 1) * (1 - 0.75 * settings.frozen)
        if "teacher" in self.inputs:
            cost += patch_cost(recipe[self.inputs["teacher"]], work, recipe)[0] / 4
        epochs = min(settings.epochs, 2.5 * (settings.patience or settings.epochs))
        return training_seconds(
            epochs * copies * (work.trained_lesions if len(settings.patients) > 1 else work.fit_lesions), cost
        )

    def download(self) -> None:
        if self.settings.pretrained and "start" not in self.inputs:
            download_weights(self.settings.backbone)


def _untrained(settings: Settings, preprocessing: Path | None, lesions: list[Lesion]) -> Classifier:
    assert preprocessing  # see `check`
    patch, input_settings = read_choice(preprocessing)
    if (preprocessing / DESIGN_FILE).exists():
        settings = Settings(**settings.model_dump(exclude_unset=True) | read_json(preprocessing / DESIGN_FILE))
    if settings.locate and not any(lesion.image.main_mass for lesion in lesions):
        raise DataError("`locate` needs whole images, some of them with a box. Add boxes, or set `locate = false`")
    backbone = build_backbone(
        settings.backbone, patch.size, settings.pretrained, settings.bfloat16, settings.only(Layout)
    )
    fusion = Fusion(settings.fusion, backbone.output_shape[-1], input_settings, has_three_classes(lesions))
    locator = build_locator(backbone) if settings.locate else None
    return Classifier(settings.backbone, backbone, fusion, patch, settings.only(Layout), locator)


def _freeze(student: Classifier, settings: Settings) -> None:
    """A new top always trains."""
    inherited = [layer for layer in student.backbone.layers if layer.weights and not layer.name.startswith("top")]
    for layer in inherited:
        layer.trainable = settings.trainable != "batch-norm" or isinstance(layer, layers.BatchNormalization)
    freeze_lowest(inherited, settings.frozen)


def _validation_loss(student: Classifier, lesions: list[Lesion]) -> Callable[[], float]:
    """Of the labels alone, with the descriptors only if the network always gets them."""
    lesions = evenly(lesions, _MAX_VALIDATED)
    input_settings = student.fusion.input_settings
    patches = np.stack([student.patch.patch(lesion.image.view(), lesion.box) for lesion in lesions])[..., None]
    descriptors = input_settings.encode(
        [NO_DESCRIPTORS if input_settings.descriptors_are_optional else lesion.descriptors for lesion in lesions]
    )
    forward = tf.function(lambda some: student.backbone(some, training=False), reduce_retracing=True)

    def loss() -> float:
        features = np.concatenate([forward(patches[start : start + 32]) for start in range(0, len(patches), 32)])
        return float(cross_entropy(labels_of(lesions), student.fusion.logits(features, descriptors)))

    return loss
