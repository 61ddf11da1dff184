"""Fit probabilities, thresholds and the finder's cut-off on held-out patients."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from pydantic import Field
from sklearn.linear_model import LogisticRegression

from mammo_export.data.split import HELD_OUT
from mammo_export.data.store import Lesion, StoredImage, labels_of, load_lesions, load_mammograms, without_crops
from mammo_export.data.ways import descriptor_sets
from mammo_export.errors import DataError
from mammo_export.evaluation.detection import Marks, score_to_beat, sensitivity_at
from mammo_export.evaluation.statistics import auc_estimate, platt, threshold_for
from mammo_export.export.parts import draft_model, write_part
from mammo_export.files import write_json
from mammo_export.heads.trees import cross_fitted_heads
from mammo_export.stage import REPORT_FILE, StageSettings, progress, say
from mammo_infer.calibration import DIGITS, Calibration, Scale
from mammo_infer.descriptors import NO_DESCRIPTORS
from mammo_infer.finder import Finder
from mammo_infer.model import NO_EVIDENCE, Model

ModelFor = Callable[[StoredImage], Model]


class Settings(StageSettings):
    sensitivity: float = Field(0.9, gt=0, le=1)
    false_alarms: float = Field(0.5, ge=0)  # for each image, at the finder's cut-off


def run(
    settings: Settings, out: Path, views: Path, network: Path, head: Path | None = None, finder: Path | None = None
) -> None:
    model = draft_model(views, network, head, finder)
    heads = cross_fitted_heads(head) if head else {}

    def model_for(image: StoredImage) -> Model:
        return replace(model, head=heads.get(image.patient, model.head))

    calibration = _for_masses(settings, without_crops(load_lesions(views, [HELD_OUT])), model_for)
    if model.finder:
        calibration = _for_images(
            settings, calibration, model.finder, load_mammograms(views, [HELD_OUT]), model_for, out
        )
    write_part(out, "calibration", {"kind": "platt", **asdict(calibration)})


def fit_scale(labels: np.ndarray, logits: np.ndarray, sensitivity: float) -> Scale:
    scale = Scale(*platt(labels, logits))
    return replace(scale, threshold=scale.probability(threshold_for(sensitivity, labels, logits)))


def _for_masses(settings: Settings, lesions: list[Lesion], model_for: ModelFor) -> Calibration:
    rng = np.random.default_rng(settings.seed)
    alone, described = [], []
    for lesion in progress(lesions, "masses"):
        model, view = model_for(lesion.image), lesion.image.view()
        alone.append((lesion.malignant, model.logit(view, lesion.box, NO_DESCRIPTORS)))
        sets = [given for given in descriptor_sets(lesion.descriptors, rng).values() if given.describe_the_mass]
        described += [(lesion.malignant, model.logit(view, lesion.box, given)) for given in sets]

    def fitted(pairs: list[tuple[bool, float]]) -> Scale:
        labels, logits = np.array(pairs).T
        return fit_scale(labels, logits, settings.sensitivity)

    has_both_classes = len({malignant for malignant, _ in described}) > 1
    share = round(float(labels_of(lesions).mean()), DIGITS)
    return Calibration(fitted(alone), fitted(described if has_both_classes else alone), malignant_share=share)


def _for_images(
    settings: Settings,
    calibration: Calibration,
    finder: Finder,
    images: list[StoredImage],
    model_for: ModelFor,
    out: Path,
) -> Calibration:
    labels = np.array([any(lesion.malignant for lesion in image.lesions) for image in images], float)
    if len(set(labels)) < 2:
        raise DataError("the held-out patients need whole mammograms with and without cancer; add more")
    found = [finder.find(image.view()) for image in progress(images, "whole images")]
    marks = [
        Marks.match(each, [lesion.box for lesion in image.lesions]) for image, each in zip(images, found, strict=True)
    ]
    cut_off = round(min(max(score_to_beat(marks, settings.false_alarms), 0) + 10**-DIGITS, 1), DIGITS)
    calibration = replace(calibration, min_score=cut_off)

    # For each candidate that counts: its image, score and logit, and whether it lies on a cancer.
    candidates = np.array(
        [
            (
                number,
                score,
                model_for(image).logit(image.view(), box, NO_DESCRIPTORS),
                any(lesion.malignant and lesion.box.contains(*box.centre) for lesion in image.lesions),
            )
            for number, image in enumerate(images)
            for rank, (box, score) in enumerate(found[number])
            if calibration.counts(rank, score)
        ]
    ).reshape(-1, 4)
    calibration = replace(calibration, score_weight=_score_weight(*candidates[:, 1:].T))
    evidence = np.full(len(images), NO_EVIDENCE)
    for number, score, logit, _ in candidates:
        evidence[int(number)] = max(evidence[int(number)], calibration.evidence(score, logit))

    report = {
        "held_out": {
            "image_auc": auc_estimate(labels, evidence, [image.patient for image in images]),
            "finder_sensitivity": round(sensitivity_at(marks, 1), DIGITS),
        }
    }
    write_json(out / REPORT_FILE, report)
    say(f"  the finder's sensitivity at 1 false alarm an image: {report['held_out']['finder_sensitivity']:.3f}")
    return replace(calibration, image=fit_scale(labels, evidence, settings.sensitivity))


def _score_weight(scores: np.ndarray, logits: np.ndarray, on_cancer: np.ndarray) -> float:
    """What the finder's log score is worth, in units of the classifier's logit."""
    if len(set(on_cancer)) < 2:
        return 1.0
    inputs = np.column_stack([logits, [math.log(max(score, 1e-6)) for score in scores]])
    of_logit, of_score = LogisticRegression().fit(inputs, on_cancer).coef_[0].clip(0.05, None)
    return float(of_score / of_logit)
