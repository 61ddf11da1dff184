"""How good a set of answers is: its ranking, its flags and its probabilities, overall and by group."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mammo_export.data.cases import CLASSES, Case
from mammo_export.data.subjects import Subject
from mammo_export.metrics.agreement import agreement, calibration_error, class_agreement, confusion
from mammo_export.metrics.statistics import auc_estimate, calibration_slope, estimate, flag_rates
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.result import Result

_SIZES = ((0.05, "0-5%"), (0.08, "5-8%"), (float("inf"), "8% or more"))


@dataclass(frozen=True)
class Answer:
    """What the model said of one mass or one image, beside the truth."""

    case: Case  # of an image, its worst
    masses: list[Box]
    result: Result
    groups: dict[str, str | None]

    @classmethod
    def of(cls, subject: Subject, result: Result, mass: tuple[Case, Box] | None = None) -> "Answer":
        """The result for one of the subject's masses, or for all of it."""
        worst = max(subject.cases, key=lambda case: CLASSES.index(case.label))
        case, boxes = (mass[0], [mass[1]]) if mass else (worst, [box for _, box in subject.masses])
        share = max((box.side / subject.length for box in boxes if not subject.is_crop), default=None)
        groups = {
            "Density": " ABCD"[case.descriptors.density or 0].strip(),
            "View": subject.view,
            "Size, of the image's long side": next((name for limit, name in _SIZES if share and share < limit), None),
        }
        return cls(case, boxes, replace(result, side=subject.side, view=subject.view, study=subject.study), groups)

    @property
    def patient(self) -> str:
        return self.case.patient

    @property
    def malignant(self) -> bool:
        return self.case.malignant

    @property
    def image(self) -> Path:
        return Path(self.result.path)

    @property
    def probability(self) -> float:
        return self.result.probability or 0.0

    @property
    def flagged(self) -> bool:
        return self.result.label == "suspicious"


def columns(answers: list[Answer]) -> tuple[np.ndarray, ...]:
    """Labels, probabilities, flags and patients."""
    kinds = {"malignant": bool, "probability": float, "flagged": bool, "patient": str}
    return tuple(np.array([getattr(answer, name) for answer in answers], kind) for name, kind in kinds.items())


def measure_answers(answers: list[Answer]) -> dict[str, Any]:
    labels, probabilities, flagged, patients = columns(answers)
    counts = confusion(labels, flagged)

    def of_flags(name: str) -> Any:
        among = {"accuracy": patients, "precision": patients[flagged]}.get(name)
        return estimate(lambda rows: agreement(confusion(labels[rows], flagged[rows]))[name], patients, among)

    return {
        **_measure_group(answers),
        **{name: of_flags(name) for name in agreement(counts)},
        "calibration_error": estimate(lambda rows: calibration_error(labels[rows], probabilities[rows]), patients),
        "calibration_slope": estimate(lambda rows: calibration_slope(labels[rows], probabilities[rows]), patients),
        "confusion": counts.tolist(),
        **({"three_classes": _measure_classes(answers)} if answers and answers[0].result.probabilities else {}),
    }


def _measure_classes(answers: list[Answer]) -> dict[str, Any]:
    """By the most likely class."""
    patients, truth = columns(answers)[3], np.array([CLASSES.index(answer.case.label) for answer in answers])
    chances = np.array([[(answer.result.probabilities or {})[name] for name in CLASSES] for answer in answers])
    cells = len(CLASSES) * truth + chances.argmax(axis=1)

    def counts(rows: np.ndarray | slice) -> np.ndarray:
        return np.bincount(cells[rows], minlength=len(CLASSES) ** 2).reshape(len(CLASSES), -1)

    def of_choices(name: str) -> Any:
        return estimate(
            lambda rows: class_agreement(counts(rows))[name], patients, patients if name == "accuracy" else None
        )

    return {
        **{name: of_choices(name) for name in class_agreement(counts(slice(None)))},
        "auc": {name: auc_estimate(truth == index, chances[:, index], patients) for index, name in enumerate(CLASSES)},
        "confusion": counts(slice(None)).tolist(),
    }


def measure_groups(answers: list[Answer]) -> dict[str, dict[str, Any]]:
    grouped: dict[str, dict[str, list[Answer]]] = defaultdict(lambda: defaultdict(list))
    for answer in answers:
        for kind, group in answer.groups.items():
            if group:
                grouped[kind][group].append(answer)
    return {kind: {name: _measure_group(groups[name]) for name in sorted(groups)} for kind, groups in grouped.items()}


def _measure_group(answers: list[Answer]) -> dict[str, Any]:
    labels, probabilities, flagged, patients = columns(answers)
    return {
        "count": len(answers),
        "malignant": int(labels.sum()),
        "auc": auc_estimate(labels, probabilities, patients),
        **flag_rates(labels, flagged, patients),
    }
