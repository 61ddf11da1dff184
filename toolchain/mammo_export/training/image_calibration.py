"""Fit the finder's cut-off, and a whole image's probability and threshold."""

import math
from typing import Any, cast

import numpy as np
from msgspec import structs
from sklearn.linear_model import LogisticRegression

from mammo_export.data.marks import weighed_marks
from mammo_export.data.store import StoredImage
from mammo_export.metrics.detection import Marks, score_to_beat, sensitivity_at
from mammo_export.metrics.statistics import auc_estimate
from mammo_export.training.scales import CalibrationSettings, normal_scale, specificities
from mammo_export.workspace.progress import progress, say
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.calibration import DIGITS, Calibration, log_score
from mammo_infer.parts.dense_finder import DenseFinder
from mammo_infer.parts.finder import Candidate
from mammo_infer.tasks.masses import MassTask
from mammo_infer.tasks.verdict import NO_EVIDENCE, emptiness

# For each patient, a model that never saw them.
ModelsByPatient = dict[str, MassTask]
# Fewer images whose every mass is known can't set a rate of false alarms, so the base's cut-off stays.
_MIN_KNOWN_IMAGES = 10


def calibrate_images(
    settings: CalibrationSettings,
    calibration: Calibration,
    cut_off: float | None,
    images: list[StoredImage],
    models: ModelsByPatient,
) -> tuple[Calibration, dict[str, Any]]:
    """And its report."""
    labels = np.array([image.malignant for image in images], float)
    found, pooled = [], []
    for image in progress(images, "whole images"):
        model, view = models[image.patient], image.view()
        survey = cast(DenseFinder, model.finder).survey(view) if calibration.pooled else None
        found.append(survey.marks() if survey else model.candidates(view))
        pooled.append(survey.evidence if survey and found[-1] else NO_EVIDENCE)
    marks = [
        Marks.match(each, [mass.box for mass in image.masses])
        for image, each in zip(images, found, strict=True)
        if image.fully_boxed
    ]
    if cut_off is None or len(marks) >= _MIN_KNOWN_IMAGES:
        cut_off = round(min(max(score_to_beat(marks, settings.false_alarms), 0) + 10**-DIGITS, 1), DIGITS)
    empty = [(image.patient, image.label, emptiness(each)) for image, each in zip(images, found, strict=True)]
    normal = normal_scale(empty) if settings.three_classes else None
    if normal and settings.even_odds:
        cut_off = round(math.exp(min(normal.intercept / normal.slope, 0)), DIGITS)
    calibration, evidence = structs.replace(calibration, min_score=cut_off), np.array(pooled)
    if not calibration.pooled:
        calibration, evidence = _by_classifier(calibration, images, found, models)

    figures: dict[str, object] = {"image_auc": auc_estimate(labels, evidence, [image.patient for image in images])}
    if any(each.hits for each in marks):
        figures["finder_sensitivity"] = sensitivity = round(sensitivity_at(marks, 1), DIGITS)
        say(f"  the finder's sensitivity at 1 false alarm an image: {sensitivity:.3f}")
    scale = settings.scale(labels, evidence)
    spared = {
        f"{label}_images": {"count": int(chosen.sum()), "specificity": specificities(scale, evidence[chosen])}
        for label in ("benign", "normal")
        if (chosen := np.array([image.label == label for image in images])).any()
    }
    return structs.replace(calibration, image=scale, normal_image=normal), {"held_out": figures, "spared": spared}


def _by_classifier(
    calibration: Calibration, images: list[StoredImage], found: list[list[Candidate]], models: ModelsByPatient
) -> tuple[Calibration, np.ndarray]:
    """With its `score_weight`; and each image's evidence, which is that of its likeliest mark."""
    rows = []  # for each candidate that counts: its image, score and logit, and whether it lies on a cancer
    for number, image in enumerate(images):
        model, view = models[image.patient], image.view()
        survey = model.survey(view)
        for box, score in weighed_marks(view, found[number], calibration):
            on_cancer = any(lesion.malignant and lesion.box.contains(*box.centre) for lesion in image.lesions)
            rows.append((number, score, model.logit(view, box, NO_DESCRIPTORS, survey), on_cancer))
    labelled = candidates = np.array(rows).reshape(-1, 4)
    if not all(image.fully_boxed for image in images):
        # Only an image's first mark then has a label, and the rest would all pass for false alarms.
        labelled = candidates[np.unique(candidates[:, 0], return_index=True)[1]]
    calibration = structs.replace(calibration, score_weight=_score_weight(*labelled[:, 1:].T))
    evidence = np.full(len(images), NO_EVIDENCE)
    for number, score, logit, _ in rows:
        evidence[number] = max(evidence[number], calibration.evidence(score, logit))
    return calibration, evidence


def _score_weight(scores: np.ndarray, logits: np.ndarray, on_cancer: np.ndarray) -> float:
    """What the finder's log score is worth, in units of the classifier's logit."""
    if len(set(on_cancer)) < 2:
        return 1.0
    inputs = np.column_stack([logits, list(map(log_score, scores))])
    of_logit, of_score = LogisticRegression().fit(inputs, on_cancer).coef_[0].clip(0.05, None)
    return float(of_score / of_logit)
