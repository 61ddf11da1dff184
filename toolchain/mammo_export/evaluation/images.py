"""Figures for whole mammograms, searched with no box given."""

from typing import Any

import numpy as np

from mammo_export.evaluation.detection import Marks, sensitivity_at
from mammo_export.evaluation.statistics import Estimate, auc_estimate, estimate, flag_rates, mean_estimate
from mammo_export.evaluation.subjects import Subject
from mammo_export.stage import progress, say
from mammo_infer.model import Model
from mammo_infer.result import Result

FALSE_ALARM_RATES = (0.5, 1, 2)


def measure_images(model: Model, subjects: list[Subject]) -> dict[str, Any] | None:
    whole = [subject for subject in subjects if not subject.is_crop]
    if not whole:
        return None
    searched: list[tuple[Subject, Result]] = []
    for subject in progress(whole, "whole images"):
        result = model.predict(subject.image)
        if result.status == "ok":
            searched.append((subject, result))
        else:
            say(f"{subject.cases[0].where}: left out: {result.reason}")
    labels = np.array([subject.malignant for subject, _ in searched])
    patients = np.array([subject.patient for subject, _ in searched])
    flagged = np.array([result.label == "suspicious" for _, result in searched])
    normal = np.array([subject.normal for subject, _ in searched], bool)
    return {
        "count": len(searched),
        "malignant": int(labels.sum()),
        "normal": int(normal.sum()),
        "not_analysed": len(whole) - len(searched),
        "auc": auc_estimate(labels, np.array([result.probability for _, result in searched]), patients),
        **flag_rates(labels, flagged, patients),
        "normals_flagged": mean_estimate(flagged[normal], patients[normal]),
        **_measure_marks(model, [(subject, result) for subject, result in searched if subject.fully_boxed]),
    }


def _measure_marks(model: Model, searched: list[tuple[Subject, Result]]) -> dict[str, Any]:
    patients = [subject.patient for subject, _ in searched]
    listed = [_match(subject, result) for subject, result in searched]
    every = [
        _match(subject, model.predict(subject.image, min_score=0)) for subject, _ in progress(searched, "candidates")
    ]

    def at(rate: float) -> Estimate | None:
        return estimate(lambda rows: sensitivity_at([every[row] for row in rows], rate), patients)

    cancers = [
        (subject.patient, box, result) for subject, result in searched for case, box in subject.masses if case.malignant
    ]
    caught = [
        result.label == "suspicious"
        and any(finding.label == "suspicious" and box.contains(*finding.box.centre) for finding in result.findings)
        for _, box, result in cancers
    ]
    return {
        "finder_sensitivity": {f"{rate:g}": at(rate) for rate in FALSE_ALARM_RATES},
        "masses_listed": estimate(lambda rows: sensitivity_at([listed[row] for row in rows], 1e6), patients),
        "false_alarms": mean_estimate(np.array([len(marks.false_alarms) for marks in listed]), patients),
        "found_and_flagged": mean_estimate(np.array(caught), [patient for patient, _, _ in cancers]),
    }


def _match(subject: Subject, result: Result) -> Marks:
    return Marks.match(
        [(finding.box, finding.score or 0.0) for finding in result.findings], [box for _, box in subject.masses]
    )
