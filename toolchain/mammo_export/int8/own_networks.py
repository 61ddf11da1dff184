"""The classifier and the finder as jobs for the quantizer."""

import numpy as np

from mammo_export.data.store import Lesion, StoredImage
from mammo_export.int8.float_graph import from_keras
from mammo_export.int8.job import Job
from mammo_export.int8.simulation import Samples, Values
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.framework import keras, tf
from mammo_export.training.finders import FinderKind
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.targets import lesion_targets


def classifier_job(classifier: Classifier, lesions: list[Lesion]) -> Job:
    fusion, size = classifier.fusion, classifier.patch.size
    sampler = LesionSampler(lesions, classifier.patch, fusion.input_settings)
    answers = ["logit", *["normal"] * fusion.three_classes, *["location"] * bool(classifier.locator)]

    def draw(rng: np.random.Generator, count: int) -> Samples:
        drawn, patches = sampler.draw(rng, count)
        _, descriptors = lesion_targets(drawn, fusion.input_settings, rng)
        descriptors[::2] = fusion.no_descriptors  # most users give none
        return {"patch": patches, "descriptors": descriptors}

    # A head may read all of the embedding, which together counts as half of one answer.
    weights = dict.fromkeys(answers, 1.0) | {"embedding": 0.5 / fusion.shape.image_units**0.5}
    shapes = {"patch": (size, size, 1), "descriptors": fusion.no_descriptors.shape[1:]}
    return Job(from_keras(classifier.whole(), shapes, list(weights)), draw, lambda _outputs: weights, sampler.epoch)


def finder_job(model: keras.Model, kind: FinderKind, images: list[StoredImage]) -> Job:
    _, height, width, _ = model.input_shape

    def draw(rng: np.random.Generator, count: int) -> Samples:
        # Augmented, so that the ranges also hold the higher contrast of digital images.
        return {"canvas": kind.canvases(images, (height, width), rng, count)}

    def importance(outputs: Values) -> Values:
        """The few cells that may become marks count for most, and only their boxes are read."""
        heat = tf.sigmoid(outputs["heat"])
        return {name: heat + 0.05 * (name in ("heat", "cancer")) for name in outputs}

    return Job(from_keras(model, {"canvas": (height, width, 1)}, list(kind.outputs)), draw, importance, len(images))
