"""Find out what a model's user did not say about feeding it, by which way fits the labels best."""

import numpy as np

from mammo_export.data.store import Lesion, evenly, labels_of
from mammo_export.metrics.statistics import platt
from mammo_export.outside.model import OutsideModel
from mammo_export.workspace.errors import ModelError
from mammo_export.workspace.progress import progress
from mammo_infer.parts.imported import ImportedNetwork

_CONTEXTS = (1.5, 1, 1.25, 2)
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Pixels from 0 to 1, from -1 to 1, about a deviation of 1, and from 0 to 255.
_SCALINGS = (((0.0,), (1.0,)), ((0.5,), (0.5,)), ((0.5,), (0.25,)), ((0.0,), (1 / 255,)))
_MAX_TRIED = 200


def best_fed(model: OutsideModel, lesions: list[Lesion], whole: bool) -> ImportedNetwork:
    usage, channels, lesions = model.usage, model.shape.channels, evenly(lesions, _MAX_TRIED)
    if usage.context is not None and whole != (usage.context == 0):
        raise ModelError(f"{model.name} and this run's classifier must both take lesions, or both whole images")
    contexts = (0,) if whole else (usage.context,) if usage.context else _CONTEXTS
    if all(lesion.image.is_crop for lesion in lesions):  # which are seen whole
        contexts = contexts[:1]
    scalings = [(mean * channels, std * channels) for mean, std in _SCALINGS] + [_IMAGENET] * (channels == 3)

    def best(candidates: list[ImportedNetwork]) -> ImportedNetwork:
        if len(candidates) == 1:
            return candidates[0]
        return min(progress(candidates, f"trying {model.name}"), key=lambda each: _misfit(each, lesions))

    if usage.mean and usage.std:
        scalings = [(usage.mean, usage.std)]
    scaled = best([model.fed(mean, std, contexts[0]) for mean, std in scalings]).feeding
    return best([model.fed(scaled.mean, scaled.std, context) for context in contexts])


def logits_of(fed: ImportedNetwork, lesions: list[Lesion]) -> np.ndarray:
    logits = np.array([fed.logit(fed.feeding.picture(lesion.image.view(), lesion.box)) for lesion in lesions])
    if not np.isfinite(logits).all():
        raise ModelError("the model's answers are infinite or not numbers; check --mean and --std")
    return logits


def _misfit(fed: ImportedNetwork, lesions: list[Lesion]) -> float:
    """The cross-entropy once it is calibrated."""
    labels, logits = labels_of(lesions), logits_of(fed, lesions)
    slope, intercept = platt(labels, logits)
    return float(np.logaddexp(0, (1 - 2 * labels) * (slope * logits + intercept)).mean())


def in_words(fed: ImportedNetwork) -> str:
    feeding = fed.feeding
    mean, std = (",".join(f"{value:.4g}" for value in each) for each in (feeding.mean, feeding.std))
    seen = (
        f"a square {feeding.context:g} times the lesion's box, or all of a crop"
        if feeding.context
        else "the whole image"
    )
    return f"{seen}, at {feeding.height}x{feeding.width} px, with mean {mean} and std {std}"
