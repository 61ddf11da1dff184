"""The answers that the descriptors give with no pixels."""

from dataclasses import replace
from typing import Any

import numpy as np

from mammo_export.data.cases import Case
from mammo_export.data.folds import patient_folds
from mammo_export.evaluation.decisions import Answer
from mammo_export.metrics.statistics import threshold_for
from mammo_export.training.no_pixels import fit_no_pixels

_SENSITIVITY = 0.9


def no_pixel_answers(answers: list[Answer], training: list[Case], names: tuple[str, ...]) -> list[Answer]:
    """Fitted on the training rows or, if they have no descriptors, on the other test patients, a fold at a time."""
    tested = [answer.case for answer in answers]
    if not any(case.descriptors.only(names) for case in tested):
        return []
    splits = [
        ([case for case in training if case.label != "normal" and case.descriptors.only(names)], np.arange(len(tested)))
    ]
    if not _has_both_classes(splits[0][0]):
        folds = patient_folds([case.patient for case in tested], np.array([case.malignant for case in tested]), 0)
        splits = [([tested[row] for row in others], rows) for others, rows in folds]
    if not all(_has_both_classes(known) for known, _ in splits):
        return []

    said: dict[int, dict[str, Any]] = {}
    for known, rows in splits:
        chance = fit_no_pixels(known, names)
        threshold = threshold_for(_SENSITIVITY, np.array([case.malignant for case in known]), chance(known))
        for row, probability in zip(rows, chance([tested[row] for row in rows]), strict=True):
            label = "suspicious" if probability >= threshold else "likely benign"
            said[int(row)] = {"probability": float(probability), "label": label, "probabilities": None}
    return [replace(answer, result=replace(answer.result, **said[row])) for row, answer in enumerate(answers)]


def _has_both_classes(cases: list[Case]) -> bool:
    return len({case.malignant for case in cases}) > 1
