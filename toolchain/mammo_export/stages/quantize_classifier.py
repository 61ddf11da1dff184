"""Quantization-aware training of the classifier, with its own float self as the teacher, then export."""

from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.data.descriptor_sets import always_given
from mammo_export.data.roles import FIT, VALIDATION
from mammo_export.data.store import load_lesions
from mammo_export.int8.convert import export_network
from mammo_export.int8.qat import quantization_aware
from mammo_export.networks.backbones import BACKBONES
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.framework import start_afresh, tf
from mammo_export.networks.weights import freeze_lowest
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload, training_seconds
from mammo_export.stages.shared import patch_cost
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, TrainingSettings, train
from mammo_export.training.targets import lesion_targets
from mammo_export.workspace.contents import BundlePart, FloatClassifier, Views
from mammo_export.workspace.errors import RecipeError
from mammo_export.workspace.parts import write_part
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import Added
from mammo_infer.parts.needs import ALWAYS_DESCRIBED

_SEED_BATCH = 64


class Settings(TrainingSettings):
    epochs: float = Field(20, ge=0)
    """Passes over the training examples. With 0, it is quantized from its ranges alone."""
    clip: Added[float] = Field(0, ge=0, lt=0.1)
    """The share of outliers that each end of an int8 range leaves out. EfficientNet is noise without it."""
    frozen: Added[float] = Field(0, ge=0, lt=1)
    """The share of the layers, from the bottom, that don't train."""


class QuantizeClassifier(Stage[Settings]):
    """Trains the classifier to give its own float answers in int8, and exports it."""

    kind, makes, revision = "quantize-classifier", BundlePart, 1

    def run(self, out: Path, views: Views, student: FloatClassifier) -> None:
        settings = self.settings
        start_afresh(settings.seed)
        classifier = Classifier.load(student)
        fusion = classifier.fusion
        training = load_lesions(views, [FIT, VALIDATION])
        sampler = LesionSampler(training, classifier.patch, fusion.input_settings)

        def draw(rng: np.random.Generator, count: int) -> Batch:
            lesions, patches = sampler.draw(rng, count)
            _, descriptors = lesion_targets(lesions, fusion.input_settings, rng)
            descriptors[::2] = fusion.no_descriptors  # most users give none
            return patches, descriptors

        fusion.revive_unused_branch()
        exact = aware = classifier.whole()
        answers = ["logit", *["normal"] * fusion.three_classes, *["location"] * bool(classifier.locator)]
        sample = draw(np.random.default_rng(settings.seed), _SEED_BATCH)

        def loss(*inputs: tf.Tensor) -> tf.Tensor:
            # Training mode would let clipped ranges creep back out.
            wanted, got = exact(list(inputs), training=False), aware(list(inputs), training=not settings.clip)
            return sum(tf.reduce_mean((got[name] - tf.stop_gradient(wanted[name])) ** 2) for name in answers)

        if settings.epochs or settings.clip:
            say("  adding quantizers")
            aware = quantization_aware(exact, list(sample), settings.clip)
            freeze_lowest([layer for layer in aware.layers if layer.trainable_weights], settings.frozen)
        if steps := settings.steps(sampler.epoch):
            train([aware], loss, lambda rng, _step: draw(rng, settings.batch), steps, settings, out)

        say("  converting")
        flips = len(classifier.patch.flips)
        samples = [
            {"patch": sample[0][start : start + flips], "descriptors": sample[1][start : start + flips]}
            for start in range(0, _SEED_BATCH, flips)
        ]
        files = export_network(aware, [*answers, "embedding"], samples, out, "classifier")
        spec = {
            "kind": "network",
            "backbone": classifier.backbone_name,
            "patch": classifier.patch.to_dict(),
            "files": files,
        }
        if layout := classifier.layout.to_dict():
            spec["layout"] = layout
        if categories := fusion.input_settings.one_hot:
            spec |= {"kind": "one-hot-network", "one_hot": categories.model_dump()}
        if fusion.input_settings.branches in ALWAYS_DESCRIBED:
            spec["needs"] = always_given([lesion.descriptors for lesion in training if not lesion.normal])
        write_part(out, "features", spec)

    def check(self, recipe: Recipe) -> None:
        backbone = getattr(recipe.origin(self).settings, "backbone", None)
        if backbone and not BACKBONES[backbone].quantizable:
            raise RecipeError(f"{backbone} has no int8 form; make it the teacher of another backbone")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        cost, copies = patch_cost(self, work, recipe)
        return training_seconds(self.settings.epochs * copies * work.trained_lesions, 2 * cost)
