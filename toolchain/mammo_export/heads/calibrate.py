"""Fit probabilities, thresholds and the finder's cut-off on held-out patients."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from pydantic import Field
from sklearn.linear_model import LogisticRegression

from mammo_export.data.marks import weighed_marks
from mammo_export.data.split import HELD_OUT, MIN_PATIENTS_PER_CLASS
from mammo_export.data.store import Lesion, StoredImage, labels_of, load_images, without_crops
from mammo_export.data.views import calibration_images
from mammo_export.data.ways import descriptor_sets
from mammo_export.evaluation.detection import Marks, score_to_beat, sensitivity_at
from mammo_export.evaluation.statistics import auc_estimate, platt, threshold_for
from mammo_export.export.parts import draft_model, write_part
from mammo_export.files import write_json
from mammo_export.folding.pool import by_fold
from mammo_export.heads.trees import cross_fitted_heads
from mammo_export.reuse.base import base_model
from mammo_export.stage import REPORT_FILE, Base, BundlePart, Folds, StageSettings, Views, progress, say
from mammo_infer.calibration import DIGITS, Calibration, Scale, log_score
from mammo_infer.descriptors import NO_DESCRIPTORS
from mammo_infer.model import Model
from mammo_infer.verdict import NO_EVIDENCE, emptiness

# For each patient, a model that never saw them.
Models = dict[str, Model]
# Fewer images whose every mass is known can't set a rate of false alarms, so the base's cut-off stays.
_MIN_KNOWN_IMAGES = 10


class Settings(StageSettings):
    sensitivity: float = Field(0.9, gt=0, le=1)
    false_alarms: float = Field(0.5, ge=0)  # for each image, at the finder's cut-off
    threshold: float | None = Field(None, gt=0, lt=1)  # a probability to flag from, whatever the sensitivity
    # With normal images: put the cut-off where normal and benign are equally likely, so that label and classes agree.
    even_odds: bool | None = None

    def scale(self, labels: np.ndarray, logits: np.ndarray) -> Scale:
        fitted = fit_scale(labels, logits, self.sensitivity)
        return replace(fitted, threshold=self.threshold or fitted.threshold)


def run(
    settings: Settings,
    out: Path,
    views: Views,
    network: BundlePart,
    selection: BundlePart | None = None,
    head: BundlePart | None = None,
    finder: BundlePart | None = None,
    base: Base | None = None,
    folds: Folds | None = None,
) -> None:
    heads = cross_fitted_heads(head) if head else {}
    models: dict[str, Model] = {}
    lesions = []
    sets = by_fold(folds, views=views, network=network, selection=selection, head=head, finder=finder)
    for inputs in sets:
        model, held_out = draft_model(*inputs.values()), load_images(inputs["views"], [HELD_OUT])
        models |= {each.patient: replace(model, head=heads.get(each.patient, model.head)) for each in held_out}
        lesions += without_crops([lesion for image in held_out for lesion in image.lesions])

    # A mass's probability assumes that it is a mass, which a mark on a normal breast is not.
    masses = [each for each in lesions if each.normal or each.image.label != "normal"]
    calibration = _for_masses(settings, masses if not labels_of(masses).all() else lesions, models)
    if model.view.whole:
        calibration = replace(calibration, image=calibration.mass, normal_image=calibration.normal_mass)
    elif model.finder:
        cut_off = base_model(base).calibration.min_score if base else None
        # A finder that every fold shares has seen all but the split's own held-out patients.
        unseen = [views] if sets[0]["finder"] == finder else [inputs["views"] for inputs in sets]
        images = [image for each in unseen for image in calibration_images(each)]
        calibration = _for_images(settings, calibration, cut_off, images, models, out)
    kind = "three-class-platt" if calibration.normal_mass or calibration.normal_image else "platt"
    fields = {name: value for name, value in asdict(calibration).items() if value is not None}
    write_part(out, "calibration", {"kind": kind, **fields})


def fit_scale(labels: np.ndarray, logits: np.ndarray, sensitivity: float) -> Scale:
    scale = Scale(*platt(labels, logits))
    return replace(scale, threshold=scale.probability(threshold_for(sensitivity, labels, logits)))


def _normal_scale(rows: Sequence[tuple[StoredImage, float]]) -> Scale | None:
    """Normal against benign, if there are enough patients with each."""
    rows = [(image, logit) for image, logit in rows if not image.malignant]
    for label in ("normal", "benign"):
        if len({image.patient for image, _ in rows if image.label == label}) < MIN_PATIENTS_PER_CLASS:
            return None
    return Scale(*platt(*np.array([(image.label == "normal", logit) for image, logit in rows]).T))


def _for_masses(settings: Settings, lesions: list[Lesion], models: Models) -> Calibration:
    rng = np.random.default_rng(settings.seed)
    alone, described, normal = [], [], []
    for lesion in progress(lesions, "masses"):
        model, view = models[lesion.image.patient], lesion.image.view()
        features = model.features.features(view, lesion.box, NO_DESCRIPTORS)
        alone.append((lesion.malignant, model.corrected(features)))
        if (normal_logit := model.normal_logit(features)) is not None:
            normal.append((lesion.image, normal_logit))
        sets = [given for given in descriptor_sets(lesion.descriptors, rng).values() if given.describe_the_mass]
        described += [(lesion.malignant, model.logit(view, lesion.box, given)) for given in sets]

    has_both_classes = len({malignant for malignant, _ in described}) > 1
    labels, logits = np.array(alone).T
    undescribed = settings.scale(labels, logits)
    # A network that leans on descriptors says the same of all masses without them, which must not read as "benign".
    if has_both_classes and undescribed.probability(logits[labels > 0].max()) < undescribed.threshold:
        undescribed = fit_scale(labels, logits, settings.sensitivity)
    normal_scale = _normal_scale(normal)
    if normal and not normal_scale:
        say("  too few held-out patients are normal or benign, so the share between those two is not calibrated")
    return Calibration(
        undescribed,
        settings.scale(*np.array(described if has_both_classes else alone).T),
        malignant_share=round(float(labels_of(lesions).mean()), DIGITS),
        normal_mass=normal_scale or (Scale() if normal else None),
    )


def _for_images(
    settings: Settings,
    calibration: Calibration,
    cut_off: float | None,
    images: list[StoredImage],
    models: Models,
    out: Path,
) -> Calibration:
    labels = np.array([image.malignant for image in images], float)
    found = [models[image.patient].candidates(image.view()) for image in progress(images, "whole images")]
    marks = [
        Marks.match(each, [mass.box for mass in image.masses])
        for image, each in zip(images, found, strict=True)
        if image.fully_boxed
    ]
    if cut_off is None or len(marks) >= _MIN_KNOWN_IMAGES:
        cut_off = round(min(max(score_to_beat(marks, settings.false_alarms), 0) + 10**-DIGITS, 1), DIGITS)
    normal = _normal_scale(list(zip(images, map(emptiness, found), strict=True)))
    if normal and settings.even_odds:
        cut_off = round(math.exp(min(normal.intercept / normal.slope, 0)), DIGITS)
    calibration = replace(calibration, min_score=cut_off)

    # For each candidate that counts: its image, score and logit, and whether it lies on a cancer.
    candidates = np.array(
        [
            (
                number,
                score,
                models[image.patient].logit(image.view(), box, NO_DESCRIPTORS),
                any(lesion.malignant and lesion.box.contains(*box.centre) for lesion in image.lesions),
            )
            for number, image in enumerate(images)
            for box, score in weighed_marks(image.view(), found[number], calibration)
        ]
    ).reshape(-1, 4)
    # Without boxes, only an image's first mark has a label, and the rest would all pass for false alarms.
    labelled = (
        candidates if len(marks) == len(images) else candidates[np.unique(candidates[:, 0], return_index=True)[1]]
    )
    calibration = replace(calibration, score_weight=_score_weight(*labelled[:, 1:].T))
    evidence = np.full(len(images), NO_EVIDENCE)
    for number, score, logit, _ in candidates:
        evidence[int(number)] = max(evidence[int(number)], calibration.evidence(score, logit))

    figures: dict[str, object] = {"image_auc": auc_estimate(labels, evidence, [image.patient for image in images])}
    if any(each.hits for each in marks):
        figures["finder_sensitivity"] = sensitivity = round(sensitivity_at(marks, 1), DIGITS)
        say(f"  the finder's sensitivity at 1 false alarm an image: {sensitivity:.3f}")
    write_json(out / REPORT_FILE, {"held_out": figures})
    return replace(calibration, image=settings.scale(labels, evidence), normal_image=normal)


def _score_weight(scores: np.ndarray, logits: np.ndarray, on_cancer: np.ndarray) -> float:
    """What the finder's log score is worth, in units of the classifier's logit."""
    if len(set(on_cancer)) < 2:
        return 1.0
    inputs = np.column_stack([logits, list(map(log_score, scores))])
    of_logit, of_score = LogisticRegression().fit(inputs, on_cancer).coef_[0].clip(0.05, None)
    return float(of_score / of_logit)
