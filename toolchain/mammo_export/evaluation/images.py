"""Figures for whole mammograms, searched with no box given."""

from typing import Any

import numpy as np

from mammo_export.data.subjects import Subject
from mammo_export.evaluation.breasts import measure_breasts
from mammo_export.evaluation.decisions import Answer, columns, measure_answers, measure_groups
from mammo_export.metrics.detection import Marks, sensitivity_at
from mammo_export.metrics.statistics import SHOWN_SENSITIVITIES, Estimate, estimate, mean_estimate
from mammo_export.workspace.progress import progress, say
from mammo_infer.analysis.model import Model
from mammo_infer.domain.result import Result

FALSE_ALARM_RATES = (0.5, 1, 2)


def answer_images(model: Model, subjects: list[Subject]) -> list[tuple[Subject, Answer]]:
    whole = [subject for subject in subjects if not subject.is_crop and not model.masses.needs_a_box]
    answered = []
    for subject in progress(whole, "whole images", disable=not whole):
        result = model.predict(subject.image)
        if result.status == "ok":
            answered.append((subject, Answer.of(subject, result)))
        else:
            say(f"{subject.cases[0].where}: left out: {result.reason}")
    return answered


def measure_images(model: Model, subjects: list[Subject]) -> tuple[dict[str, Any] | None, list[Answer], list[Marks]]:
    """The figures, each image's answer, and all of the finder's candidates."""
    whole = [subject for subject in subjects if not subject.is_crop]
    if not whole or model.masses.needs_a_box:
        return None, [], []
    answered = answer_images(model, whole)
    answers, searched = [answer for _, answer in answered], [(subject, answer.result) for subject, answer in answered]
    _, _, flagged, patients = columns(answers)
    normal = np.array([subject.normal for subject, _ in searched], bool)
    marks = np.array([len(result.findings) for _, result in searched])
    boxed = [(subject, result) for subject, result in searched if subject.fully_boxed and model.masses.finder]
    every = [
        _match(subject, model.predict(subject.image, min_score=0))
        for subject, _ in progress(boxed, "candidates", disable=not boxed)
    ]
    figures = {
        **measure_answers(answers),
        "normal": int(normal.sum()),
        "not_analysed": len(whole) - len(searched),
        "normals_flagged": mean_estimate(flagged[normal], patients[normal]),
        "marks_on_normals": mean_estimate(marks[normal], patients[normal]) if model.masses.finder else None,
        "by_sensitivity": _by_sensitivity(model, answers, normal),
        "breasts": measure_breasts(answers),
        **_measure_marks(boxed, every),
        **_measure_locations(model, searched),
        "groups": measure_groups(answers),
    }
    return figures, answers, every


def _by_sensitivity(model: Model, answers: list[Answer], normal: np.ndarray) -> list[dict[str, float | None]]:
    """The shares that each `--sensitivity` would flag."""
    scale, (malignant, probabilities, _, _) = model.masses.calibration.image, columns(answers)
    kinds = {"cancers": malignant, "benign": ~malignant & ~normal, "normal": normal}
    return [
        {"asked": each}
        | {
            kind: round(float(np.mean(probabilities[rows] >= scale.at(each).threshold)), 4) if rows.any() else None
            for kind, rows in kinds.items()
        }
        for each in SHOWN_SENSITIVITIES
        if scale.curve
    ]


def _measure_marks(searched: list[tuple[Subject, Result]], every: list[Marks]) -> dict[str, Any]:
    patients = [subject.patient for subject, _ in searched]
    listed = [_match(subject, result) for subject, result in searched]
    with_masses = [subject.patient for subject, _ in searched if subject.masses]

    def at(rate: float) -> Estimate | None:
        return estimate(lambda rows: sensitivity_at([every[row] for row in rows], rate), patients, with_masses)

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
        "masses_listed": estimate(
            lambda rows: sensitivity_at([listed[row] for row in rows], 1e6), patients, with_masses
        ),
        "false_alarms": mean_estimate(np.array([len(marks.false_alarms) for marks in listed]), patients),
        "found_and_flagged": mean_estimate(np.array(caught), [patient for patient, _, _ in cancers]),
    }


def _measure_locations(model: Model, searched: list[tuple[Subject, Result]]) -> dict[str, Any]:
    """How often a whole-image network's guess lies in a true box, and how often the middle of the breast does."""
    guessed = [(subject, result.location) for subject, result in searched if result.location and subject.masses]
    hits = []
    for subject, location in guessed:
        view = model.view.view_of(model.read(subject.image))
        places = location, view.mapping.to_source(view.breast.box)
        hits.append([any(box.contains(*place.centre) for _, box in subject.masses) for place in places])
    patients, names = [subject.patient for subject, _ in guessed], ("located", "located_by_chance")
    return {name: mean_estimate(np.array(hits)[:, column], patients) for column, name in enumerate(names) if hits}


def _match(subject: Subject, result: Result) -> Marks:
    return Marks.match(
        [(finding.box, finding.score or 0.0) for finding in result.findings], [box for _, box in subject.masses]
    )
