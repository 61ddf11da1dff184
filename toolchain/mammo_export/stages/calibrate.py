"""Fit probabilities, thresholds and the finder's cut-off on held-out patients."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from msgspec import structs, to_builtins
from pydantic import Field
from sklearn.linear_model import LogisticRegression

from mammo_export.bundles.base import base_model
from mammo_export.bundles.trees import cross_fitted_heads
from mammo_export.data.descriptor_sets import in_each_set
from mammo_export.data.marks import weighed_marks
from mammo_export.data.roles import HELD_OUT, MIN_PATIENTS_PER_CLASS
from mammo_export.data.store import Lesion, StoredImage, calibration_lesions, labels_of, load_images
from mammo_export.data.views import calibration_images
from mammo_export.metrics.detection import Marks, score_to_beat, sensitivity_at
from mammo_export.metrics.statistics import auc_estimate, platt, threshold_for
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.stages.shared import check_reads_the_selection
from mammo_export.workspace.contents import REPORT_FILE, Base, BundlePart, FoldPool, Views
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import draft_model, write_part
from mammo_export.workspace.pool import by_fold
from mammo_export.workspace.progress import progress, say
from mammo_export.workspace.settings import Added, StageSettings
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.calibration import DIGITS, Calibration, Scale, log_score
from mammo_infer.parts.imported import ImportedNetwork
from mammo_infer.tasks.masses import MassTask
from mammo_infer.tasks.verdict import NO_EVIDENCE, emptiness

# For each patient, a model that never saw them.
ModelsByPatient = dict[str, MassTask]
# Fewer images whose every mass is known can't set a rate of false alarms, so the base's cut-off stays.
_MIN_KNOWN_IMAGES = 10

_Threshold = Annotated[float, Field(gt=0, lt=1)] | Literal["by-sensitivity"]


class Settings(StageSettings):
    sensitivity: float = Field(0.9, gt=0, le=1)
    """The share of held-out cancers that each threshold flags."""
    false_alarms: float = Field(0.5, ge=0)
    """The false alarms that the finder's cut-off allows for each image."""
    threshold: Added[_Threshold] = "by-sensitivity"
    """A probability to flag from, whatever sensitivity that gives."""
    even_odds: Added[bool] = False
    """With normal images, put the cut-off where normal and benign are equally likely, so that label and classes
    agree."""

    def scale(self, labels: np.ndarray, logits: np.ndarray) -> Scale:
        fitted = fit_scale(labels, logits, self.sensitivity)
        return fitted if self.threshold == "by-sensitivity" else structs.replace(fitted, threshold=self.threshold)


class Calibrate(Stage[Settings]):
    """Fits the probabilities, the thresholds and the finder's cut-off, on held-out patients."""

    kind, makes, revision = "calibrate", BundlePart, 2

    def run(
        self,
        out: Path,
        views: Views,
        network: BundlePart,
        selection: BundlePart | None = None,
        head: BundlePart | None = None,
        finder: BundlePart | None = None,
        base: Base | None = None,
        folds: FoldPool | None = None,
    ) -> None:
        heads = cross_fitted_heads(head) if head else {}
        models: dict[str, MassTask] = {}
        lesions = []
        sets = by_fold(folds, views=views, network=network, selection=selection, head=head, finder=finder)
        for inputs in sets:
            model, held_out = draft_model(*inputs.values()).masses, load_images(inputs["views"], [HELD_OUT])
            models |= {each.patient: replace(model, head=heads.get(each.patient, model.head)) for each in held_out}
            lesions += calibration_lesions(held_out)

        # A mass's probability assumes that it is a mass, which a mark on a normal breast is not.
        masses = [each for each in lesions if each.normal or each.image.label != "normal"]
        calibration = _for_masses(self.settings, masses if not labels_of(masses).all() else lesions, models)
        if model.view.whole:
            calibration = structs.replace(calibration, image=calibration.mass, normal_image=calibration.normal_mass)
        elif model.finder:
            cut_off = base_model(base).masses.calibration.min_score if base else None
            # A finder that every fold shares has seen all but the split's own held-out patients.
            unseen = [views] if sets[0]["finder"] == finder else [inputs["views"] for inputs in sets]
            images = [image for each in unseen for image in calibration_images(each)]
            calibration = _for_images(self.settings, calibration, cut_off, images, models, out)
        kind = "three-class-platt" if calibration.normal_mass or calibration.normal_image else "platt"
        fields = {name: value for name, value in to_builtins(calibration).items() if value is not None}
        write_part(out, "calibration", {"kind": kind, **fields})

    def check(self, recipe: Recipe) -> None:
        check_reads_the_selection(self, recipe)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.examining_held_out(2, pooled="folds" in self.inputs)


def fit_scale(labels: np.ndarray, logits: np.ndarray, sensitivity: float) -> Scale:
    scale = Scale(*platt(labels, logits))
    return structs.replace(scale, threshold=scale.probability(threshold_for(sensitivity, labels, logits)))


def _normal_scale(rows: Sequence[tuple[str, str, float]]) -> Scale | None:
    """Normal against benign, from patients, labels and logits, if there are enough patients with each."""
    for wanted in ("normal", "benign"):
        if len({patient for patient, label, _ in rows if label == wanted}) < MIN_PATIENTS_PER_CLASS:
            return None
    return Scale(*platt(*np.array([(label == "normal", logit) for _, label, logit in rows if label != "malignant"]).T))


def _for_masses(settings: Settings, lesions: list[Lesion], models: ModelsByPatient) -> Calibration:
    rng = np.random.default_rng(settings.seed)
    alone, described, normal = [], [], []
    for lesion in progress(lesions, "masses"):
        model, view = models[lesion.image.patient], lesion.image.view()
        features = model.features.features(view, lesion.box, NO_DESCRIPTORS)
        alone.append((lesion.malignant, model.corrected(features)))
        if (normal_logit := model.normal_logit(features)) is not None:
            normal.append((lesion.image.patient, "normal" if lesion.normal else lesion.image.label, normal_logit))
        sets = [given for given in in_each_set(lesion.descriptors, rng).values() if given.describe_the_mass]
        if isinstance(model.features, ImportedNetwork):  # it can't see them, so they must change nothing
            continue
        described += [
            (lesion.malignant, model.logit(view, lesion.box, given)) for given in filter(model.can_judge_with, sets)
        ]

    has_both_classes = len({malignant for malignant, _ in described}) > 1
    if model.needs and not has_both_classes:
        raise DataError(
            f"this classifier needs a mass's descriptors ({model.needs}), so it is calibrated on rows that have them; "
            "add those columns, for both malignant masses and others"
        )
    normal_scale = _normal_scale(normal)
    if normal and not normal_scale:
        say("  too few held-out patients are normal or benign, so the share between those two is not calibrated")
    return Calibration(
        settings.scale(*np.array(alone).T),
        settings.scale(*np.array(described if has_both_classes else alone).T),
        malignant_share=round(float(labels_of(lesions).mean()), DIGITS),
        normal_mass=normal_scale or (Scale() if normal else None),
    )


def _for_images(
    settings: Settings,
    calibration: Calibration,
    cut_off: float | None,
    images: list[StoredImage],
    models: ModelsByPatient,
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
    normal = _normal_scale(
        [(image.patient, image.label, emptiness(each)) for image, each in zip(images, found, strict=True)]
    )
    if normal and settings.even_odds:
        cut_off = round(math.exp(min(normal.intercept / normal.slope, 0)), DIGITS)
    calibration = structs.replace(calibration, min_score=cut_off)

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
    calibration = structs.replace(calibration, score_weight=_score_weight(*labelled[:, 1:].T))
    evidence = np.full(len(images), NO_EVIDENCE)
    for number, score, logit, _ in candidates:
        evidence[int(number)] = max(evidence[int(number)], calibration.evidence(score, logit))

    figures: dict[str, object] = {"image_auc": auc_estimate(labels, evidence, [image.patient for image in images])}
    if any(each.hits for each in marks):
        figures["finder_sensitivity"] = sensitivity = round(sensitivity_at(marks, 1), DIGITS)
        say(f"  the finder's sensitivity at 1 false alarm an image: {sensitivity:.3f}")
    write_json(out / REPORT_FILE, {"held_out": figures})
    return structs.replace(calibration, image=settings.scale(labels, evidence), normal_image=normal)


def _score_weight(scores: np.ndarray, logits: np.ndarray, on_cancer: np.ndarray) -> float:
    """What the finder's log score is worth, in units of the classifier's logit."""
    if len(set(on_cancer)) < 2:
        return 1.0
    inputs = np.column_stack([logits, list(map(log_score, scores))])
    of_logit, of_score = LogisticRegression().fit(inputs, on_cancer).coef_[0].clip(0.05, None)
    return float(of_score / of_logit)
