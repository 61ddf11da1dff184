"""Figures, with 95% intervals from resampling patients, since one patient's images are not independent."""

from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

RESAMPLES = 2000


class Estimate(TypedDict):
    value: float
    low: float
    high: float


def estimate(statistic: Callable[[np.ndarray], float], patients: Sequence[str] | np.ndarray) -> Estimate | None:
    """`statistic` takes row numbers, and returns NaN where it is undefined. None if it is so on all rows."""
    if not len(patients) or np.isnan(value := statistic(np.arange(len(patients)))):
        return None
    names, patient_of_row = np.unique(patients, return_inverse=True)
    rows, rng = np.arange(len(patients)), np.random.default_rng(0)
    draws = (np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names)) for _ in range(RESAMPLES))
    low, high = np.nanpercentile([statistic(np.repeat(rows, counts[patient_of_row])) for counts in draws], [2.5, 97.5])
    return {"value": round(float(value), 4), "low": round(float(low), 4), "high": round(float(high), 4)}


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """Counted directly: scikit-learn's checks would take most of the time of thousands of resamples."""
    positives, negatives = scores[labels > 0], np.sort(scores[labels == 0])
    if not len(positives) or not len(negatives):
        return np.nan
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def auc_estimate(labels: np.ndarray, scores: np.ndarray, patients: Sequence[str] | np.ndarray) -> Estimate | None:
    return estimate(lambda rows: auc(labels[rows], scores[rows]), patients)


def auc_gain(
    labels: np.ndarray, scores: np.ndarray, reference: np.ndarray, patients: Sequence[str] | np.ndarray
) -> Estimate | None:
    """The AUC of `scores` less that of `reference`, on the same resamples."""
    return estimate(lambda rows: auc(labels[rows], scores[rows]) - auc(labels[rows], reference[rows]), patients)


def mean_estimate(values: np.ndarray, patients: Sequence[str] | np.ndarray) -> Estimate | None:
    return estimate(lambda rows: float(values[rows].mean()), patients)


def platt(labels: np.ndarray, logits: np.ndarray) -> tuple[float, float]:
    """Slope and intercept. The slope stays positive, so that calibration never turns a model upside down."""
    slope = max(float(LogisticRegression().fit(logits[:, None], labels).coef_[0, 0]), 0.05)
    intercept = -slope * float(logits.mean())
    for _ in range(200):  # until the mean probability is the share of positives
        intercept += 4 * float(labels.mean() - (0.5 + 0.5 * np.tanh((slope * logits + intercept) / 2)).mean())
    return slope, intercept


def calibration_slope(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """Of the labels on the stated log odds: 1 is right, and less is overconfident (Cox 1958).

    By Newton's method, since scikit-learn's checks would take most of the time of thousands of resamples.
    """
    if not 0 < auc(labels, probabilities) < 1:  # no slope fits classes that never overlap
        return np.nan
    inputs = np.column_stack([logit(probabilities.clip(1e-4, 1 - 1e-4)), np.ones(len(labels))])
    weights = np.zeros(2)
    for _ in range(12):
        fitted = expit(inputs @ weights)
        curvature = (inputs.T * (fitted * (1 - fitted))) @ inputs + 1e-9 * np.eye(2)
        weights += np.linalg.solve(curvature, inputs.T @ (labels - fitted))
    return float(weights[0])


def threshold_for(sensitivity: float, labels: np.ndarray, scores: np.ndarray) -> float:
    """Halfway between the last positive that is needed and the next score below, to leave new cases a margin."""
    positives = np.sort(scores[labels > 0])[::-1]
    last = positives[int(np.ceil(round(sensitivity * len(positives), 6))) - 1]
    lower = scores[scores < last]
    return float((last + lower.max()) / 2 if len(lower) else last)


def flag_rates(labels: np.ndarray, flagged: np.ndarray, patients: np.ndarray) -> dict[str, Estimate | None]:
    positive = labels > 0
    return {
        "sensitivity": mean_estimate(flagged[positive], patients[positive]),
        "specificity": mean_estimate(flagged[~positive] == 0, patients[~positive]),
    }
