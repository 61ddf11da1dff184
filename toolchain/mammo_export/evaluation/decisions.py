"""How good a set of answers is: its ranking, its flags and its probabilities, overall and by group."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mammo_export.data.cases import CLASSES, Case
from mammo_export.evaluation.statistics import auc_estimate, calibration_slope, estimate, flag_rates
from mammo_infer.geometry import Box
from mammo_infer.result import Result

_BINS = 10


@dataclass(frozen=True)
class Answer:
    """What the model said of one mass or one image, beside the truth."""

    case: Case  # of an image, its worst
    masses: list[Box]
    result: Result
    groups: dict[str, str | None]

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


def confusion(labels: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """A row for each truth and a column for each answer, with benign first."""
    return np.bincount(2 * labels + flagged, minlength=4).reshape(2, 2)


def agreement(counts: np.ndarray) -> dict[str, float]:
    """From a confusion matrix, since scikit-learn's checks would take most of the time of thousands of resamples."""
    right, malignant, flagged = counts[1, 1], counts[1].sum(), counts[:, 1].sum()
    if not counts.sum(axis=1).all():
        return dict.fromkeys(("accuracy", "f1", "kappa", "mcc", "precision"), np.nan)
    of_cancers = {"f1": 2 * right / (malignant + flagged), "precision": right / flagged if flagged else np.nan}
    return class_agreement(counts) | of_cancers


def reliability(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each tenth of the scale that was used: the mean probability, the share that was malignant, and the count."""
    bins = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    counts = np.bincount(bins)
    said, found = (np.bincount(bins, values)[counts > 0] / counts[counts > 0] for values in (probabilities, labels))
    return said, found, counts[counts > 0]


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    if labels.all() or not labels.any():
        return np.nan
    said, found, counts = reliability(labels, probabilities)
    return float(np.average(np.abs(said - found), weights=counts))


def measure_answers(answers: list[Answer]) -> dict[str, Any]:
    labels, probabilities, flagged, patients = columns(answers)
    counts = confusion(labels, flagged)

    def of_flags(name: str) -> Any:
        return estimate(lambda rows: agreement(confusion(labels[rows], flagged[rows]))[name], patients)

    return {
        **_measure_group(answers),
        **{name: of_flags(name) for name in agreement(counts)},
        "calibration_error": estimate(lambda rows: calibration_error(labels[rows], probabilities[rows]), patients),
        "calibration_slope": estimate(lambda rows: calibration_slope(labels[rows], probabilities[rows]), patients),
        "confusion": counts.tolist(),
        **({"three_classes": _measure_classes(answers)} if answers and answers[0].result.probabilities else {}),
    }


def class_agreement(counts: np.ndarray) -> dict[str, float]:
    """For any number of classes. F1 is the mean over the classes, and MCC is Gorodkin's."""
    right, total = np.trace(counts), float(counts.sum())
    true, said = counts.sum(axis=1, dtype=float), counts.sum(axis=0, dtype=float)
    excess, present = right * total - true @ said, true + said > 0
    ratios = {
        "accuracy": (right, total),
        "f1": ((2 * np.diag(counts)[present] / (true + said)[present]).sum(), present.sum()),
        "kappa": (excess, total**2 - true @ said),
        "mcc": (excess, ((total**2 - said @ said) * (total**2 - true @ true)) ** 0.5),
    }
    return {name: float(above / below) if below else np.nan for name, (above, below) in ratios.items()}


def _measure_classes(answers: list[Answer]) -> dict[str, Any]:
    """By the most likely class."""
    patients, truth = columns(answers)[3], np.array([CLASSES.index(answer.case.label) for answer in answers])
    chances = np.array([[(answer.result.probabilities or {})[name] for name in CLASSES] for answer in answers])
    cells = len(CLASSES) * truth + chances.argmax(axis=1)

    def counts(rows: np.ndarray | slice) -> np.ndarray:
        return np.bincount(cells[rows], minlength=len(CLASSES) ** 2).reshape(len(CLASSES), -1)

    def of_choices(name: str) -> Any:
        return estimate(lambda rows: class_agreement(counts(rows))[name], patients)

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
