"""Is this mass malignant? Figures for masses whose box is given."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from mammo_export.data.cases import Case
from mammo_export.data.ways import WAYS, encode
from mammo_export.evaluation.statistics import auc_estimate, auc_gain, flag_rates
from mammo_export.evaluation.subjects import Subject
from mammo_export.stage import progress, say
from mammo_infer.model import Model
from mammo_infer.request import Request


def measure_masses(model: Model, subjects: list[Subject], training: list[Case]) -> dict[str, Any] | None:
    masses = [mass for subject in subjects for mass in subject.masses]
    if not masses:
        return None
    headless = replace(model, head=None)
    ways: dict[str, Any] = {}
    asked_before: list[list[Any]] = []
    for way, names in WAYS.items():
        asked = [case.descriptors.only(names) for case, _ in masses]
        if asked in asked_before:  # the manifest lacks what this way adds
            continue
        asked_before.append(asked)
        rows = []
        for (case, box), given in progress(list(zip(masses, asked, strict=True)), f"masses ({way})"):
            result, bare = (
                each.examine(case.image, Request(box, descriptors=given)).result for each in (model, headless)
            )
            if result.status == "ok":
                rows.append((case, result, bare))
            else:
                say(f"{case.where}: left out: {result.reason}")
        cases = [case for case, _, _ in rows]
        labels, patients = np.array([case.malignant for case in cases]), np.array([case.patient for case in cases])
        scores = np.array([result.probability for _, result, _ in rows])
        no_pixels = _no_pixel_scores(training, cases, names)
        ways[way] = {
            "count": len(rows),
            "malignant": int(labels.sum()),
            "not_analysed": len(masses) - len(rows),
            "auc": auc_estimate(labels, scores, patients),
            **flag_rates(labels, np.array([result.label == "suspicious" for _, result, _ in rows]), patients),
            "head_gain": auc_gain(labels, scores, np.array([bare.probability for _, _, bare in rows]), patients),
            "no_pixel_auc": None if no_pixels is None else auc_estimate(labels, no_pixels, patients),
        }
    return ways


def _no_pixel_scores(training: list[Case], tested: list[Case], names: tuple[str, ...]) -> np.ndarray | None:
    """Logistic regression on the descriptors alone, fitted on the manifest's training rows: the figure to beat."""
    training = [case for case in training if case.label != "normal" and case.descriptors.only(names)]
    labels = [case.malignant for case in training]
    if len(set(labels)) < 2 or not tested:
        return None
    known, unknown = (encode([case.descriptors.only(names) for case in cases]) for cases in (training, tested))
    return np.asarray(LogisticRegression(max_iter=1000).fit(known, labels).decision_function(unknown))
