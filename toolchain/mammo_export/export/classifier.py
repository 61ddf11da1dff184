"""Quantization-aware training of the classifier, with its own float self as the teacher, then export."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from mammo_export.data.split import FIT, VALIDATION
from mammo_export.data.store import load_lesions
from mammo_export.export.convert import export_network
from mammo_export.export.parts import write_part
from mammo_export.export.qat import quantization_aware
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.framework import tf
from mammo_export.stage import say
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, TrainingSettings, train
from mammo_export.training.objective import lesion_targets
from mammo_infer.preprocess.patches import FLIPS

_SEED_BATCH = 64


class Settings(TrainingSettings):
    pass


def run(settings: Settings, out: Path, views: Path, student: Path) -> None:
    classifier = Classifier.load(student)
    sampler = LesionSampler(load_lesions(views, [FIT, VALIDATION]), classifier.patch)

    def draw(rng: np.random.Generator, count: int) -> Batch:
        lesions, patches = sampler.draw(rng, count)
        _, descriptors = lesion_targets(lesions, rng)
        descriptors[::2] = 0  # most users give none
        return patches, descriptors

    say("  adding quantizers")
    exact = classifier.whole()
    sample = draw(np.random.default_rng(settings.seed), _SEED_BATCH)
    aware = quantization_aware(exact, list(sample))

    def loss(*inputs: tf.Tensor) -> tf.Tensor:
        wanted = tf.stop_gradient(exact(list(inputs), training=False)["logit"])
        return tf.reduce_mean((aware(list(inputs), training=True)["logit"] - wanted) ** 2)

    train([aware], loss, lambda rng, _step: draw(rng, settings.batch), settings.steps(sampler.epoch), settings, out)

    say("  converting")
    samples = [
        {"patch": sample[0][start : start + FLIPS], "descriptors": sample[1][start : start + FLIPS]}
        for start in range(0, _SEED_BATCH, FLIPS)
    ]
    files = export_network(aware, ["logit", "embedding"], samples, out, "classifier")
    spec = {"kind": "network", "backbone": classifier.backbone_name, "patch": asdict(classifier.patch), "files": files}
    write_part(out, "features", spec)
