"""Is this mass malignant? Figures for masses whose box is given."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from mammo_export.data.cases import Case
from mammo_export.data.ways import WAYS, encode
from mammo_export.evaluation.decisions import Answer, columns, measure_answers, measure_groups
from mammo_export.evaluation.statistics import auc_estimate, auc_gain
from mammo_export.evaluation.subjects import Subject
from mammo_export.stage import progress, say
from mammo_infer.model import Model
from mammo_infer.request import Request


def measure_masses(
    model: Model, subjects: list[Subject], training: list[Case]
) -> tuple[dict[str, Any] | None, dict[str, list[Answer]]]:
    """The figures and the answers, for each way of describing a mass."""
    masses = [(subject, *mass) for subject in subjects for mass in subject.masses]
    if not masses:
        return None, {}
    answers: dict[str, list[Answer]] = {}
    headless = replace(model, head=None)
    ways: dict[str, Any] = {}
    asked_before: list[list[Any]] = []
    for way, names in WAYS.items():
        asked = [case.descriptors.only(names) for _, case, _ in masses]
        if asked in asked_before:  # the manifest lacks what this way adds
            continue
        asked_before.append(asked)
        rows = []
        for (subject, case, box), given in progress(list(zip(masses, asked, strict=True)), f"masses ({way})"):
            result, bare = (
                each.examine(case.image, Request(box, descriptors=given)).result for each in (model, headless)
            )
            if result.status == "ok":
                rows.append((case, subject.answer(result, (case, box)), bare))
            else:
                say(f"{case.where}: left out: {result.reason}")
        cases = [case for case, _, _ in rows]
        answers[way] = [answer for _, answer, _ in rows]
        labels, scores, _, patients = columns(answers[way])
        no_pixels = _no_pixel_scores(training, cases, names)
        ways[way] = {
            **measure_answers(answers[way]),
            "not_analysed": len(masses) - len(rows),
            "head_gain": auc_gain(labels, scores, np.array([bare.probability for _, _, bare in rows]), patients),
            "no_pixel_auc": None if no_pixels is None else auc_estimate(labels, no_pixels, patients),
        }
    ways["image"]["groups"] = measure_groups(answers["image"])
    return ways, answers


def _no_pixel_scores(training: list[Case], tested: list[Case], names: tuple[str, ...]) -> np.ndarray | None:
    """Logistic regression on the descriptors alone, fitted on the manifest's training rows: the figure to beat."""
    training = [case for case in training if case.label != "normal" and case.descriptors.only(names)]
    labels = [case.malignant for case in training]
    if len(set(labels)) < 2 or not tested:
        return None
    known, unknown = (encode([case.descriptors.only(names) for case in cases]) for cases in (training, tested))
    return np.asarray(LogisticRegression(max_iter=1000).fit(known, labels).decision_function(unknown))
