"""Run a float network over lesions just as the runtime runs the int8 one."""

from collections.abc import Sequence

import numpy as np

from mammo_export.data.descriptor_sets import DESCRIPTOR_SETS
from mammo_export.data.store import Lesion, labels_of
from mammo_export.metrics.statistics import auc
from mammo_export.networks.classifier import Classifier, Fusion
from mammo_export.networks.framework import keras
from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.preprocess.patches import PatchSpec

_CHUNK = 16


def flip_features(backbone: keras.Model, spec: PatchSpec, lesions: Sequence[Lesion]) -> np.ndarray:
    """Features by lesion and flip."""
    chunks = []
    for start in range(0, len(lesions), _CHUNK):
        patches = [spec.batch(lesion.image.view(), lesion.box) for lesion in lesions[start : start + _CHUNK]]
        features = np.asarray(backbone.predict_on_batch(np.concatenate(patches)), np.float32)
        chunks.append(features.reshape(len(patches), -1, features.shape[-1]))
    return np.concatenate(chunks)


def mean_logits(fusion: Fusion, features: np.ndarray, descriptors: Sequence[Descriptors]) -> np.ndarray:
    encoded = fusion.input_settings.encode(descriptors)
    return np.mean([fusion.logits(features[:, flip], encoded) for flip in range(features.shape[1])], axis=0)


def logits_by_set(classifier: Classifier, lesions: Sequence[Lesion]) -> dict[str, np.ndarray]:
    """A few lesions at a time, so that their features never fill the memory."""
    chunks = [
        _by_set(classifier.fusion, flip_features(classifier.backbone, classifier.patch, some), some)
        for some in (lesions[start : start + _CHUNK] for start in range(0, len(lesions), _CHUNK))
    ]
    return {set_name: np.concatenate([chunk[set_name] for chunk in chunks]) for set_name in DESCRIPTOR_SETS}


def aucs(fusion: Fusion, features: np.ndarray, lesions: Sequence[Lesion]) -> dict[str, float]:
    return {
        set_name: auc(labels_of(lesions), logits) for set_name, logits in _by_set(fusion, features, lesions).items()
    }


def _by_set(fusion: Fusion, features: np.ndarray, lesions: Sequence[Lesion]) -> dict[str, np.ndarray]:
    return {
        set_name: mean_logits(fusion, features, [each.descriptors.only(names) for each in lesions])
        for set_name, names in DESCRIPTOR_SETS.items()
    }
