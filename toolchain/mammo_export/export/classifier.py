"""Quantization-aware training of the classifier, with its own float self as the teacher, then export."""

from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.data.split import FIT, VALIDATION
from mammo_export.data.store import load_lesions
from mammo_export.export.convert import export_network
from mammo_export.export.parts import write_part
from mammo_export.export.qat import quantization_aware
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.framework import start_afresh, tf
from mammo_export.networks.weights import freeze_lowest
from mammo_export.stage import FloatClassifier, Views, say
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, TrainingSettings, train
from mammo_export.training.targets import lesion_targets

_SEED_BATCH = 64


class Settings(TrainingSettings):
    epochs: float = Field(20, ge=0)  # with 0, it is quantized from its ranges alone
    clip: float | None = Field(None, gt=0, lt=0.1)  # the share of outliers that each end of a range leaves out
    frozen: float | None = Field(None, ge=0, lt=1)


def run(settings: Settings, out: Path, views: Views, student: FloatClassifier) -> None:
    start_afresh(settings.seed)
    classifier = Classifier.load(student)
    fusion = classifier.fusion
    sampler = LesionSampler(load_lesions(views, [FIT, VALIDATION]), classifier.patch, fusion.feeding)

    def draw(rng: np.random.Generator, count: int) -> Batch:
        lesions, patches = sampler.draw(rng, count)
        _, descriptors = lesion_targets(lesions, fusion.feeding, rng)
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
    if layout := classifier.layout.model_dump(exclude_none=True):
        spec["layout"] = layout
    if categories := fusion.feeding.one_hot:
        spec |= {"kind": "one-hot-network", "one_hot": categories.model_dump()}
    write_part(out, "features", spec)
