"""Quantization-aware training of the classifier, with its own float self as the teacher, then export."""

from dataclasses import asdict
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
from mammo_export.stage import FloatClassifier, Views, say
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, TrainingSettings, train
from mammo_export.training.objective import lesion_targets
from mammo_infer.preprocess.patches import FLIPS

_SEED_BATCH = 64


class Settings(TrainingSettings):
    epochs: float = Field(20, ge=0)  # with 0, it is quantized from its ranges alone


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
    logits = ["logit", "normal"] if fusion.three_classes else ["logit"]
    sample = draw(np.random.default_rng(settings.seed), _SEED_BATCH)

    def loss(*inputs: tf.Tensor) -> tf.Tensor:
        wanted, got = exact(list(inputs), training=False), aware(list(inputs), training=True)
        return sum(tf.reduce_mean((got[name] - tf.stop_gradient(wanted[name])) ** 2) for name in logits)

    if steps := settings.steps(sampler.epoch):
        say("  adding quantizers")
        aware = quantization_aware(exact, list(sample))
        train([aware], loss, lambda rng, _step: draw(rng, settings.batch), steps, settings, out)

    say("  converting")
    samples = [
        {"patch": sample[0][start : start + FLIPS], "descriptors": sample[1][start : start + FLIPS]}
        for start in range(0, _SEED_BATCH, FLIPS)
    ]
    files = export_network(aware, [*logits, "embedding"], samples, out, "classifier")
    spec = {"kind": "network", "backbone": classifier.backbone_name, "patch": asdict(classifier.patch), "files": files}
    if categories := fusion.feeding.one_hot:
        spec |= {"kind": "one-hot-network", "one_hot": categories.model_dump()}
    write_part(out, "features", spec)
