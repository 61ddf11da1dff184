"""Figures, with 95% intervals from resampling patients, since one patient's images are not independent.

Where resampling can't show the doubt, a proportion gets an exact interval, and any other figure none.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

RESAMPLES = 2000
SHOWN_SENSITIVITIES = (0.7, 0.8, 0.85, 0.9, 0.95, 0.98)
NEAR_CHANCE = 0.6  # an AUC
# Resampling fewer patients understates the doubt. So do resamples that often lack an outcome: 1% do with five of it.
_MIN_PATIENTS, _MAX_UNDEFINED = 10, 0.01
_NARROWEST = 0.001  # a printed figure's last digit
TOO_FEW, NEVER_VARIES = "too few patients for an interval", "the same in every resample"

Patients = Sequence[str] | np.ndarray
# It takes row numbers, and returns NaN where it is undefined.
Statistic = Callable[[np.ndarray], float]


class Estimate(TypedDict, total=False):
    """A value with both ends of its interval or, if they are None, the reason in `no_interval`."""

    value: float
    low: float | None
    high: float | None
    no_interval: str


def _resampled(statistic: Statistic, patients: Patients) -> np.ndarray:
    names, patient_of_row = np.unique(patients, return_inverse=True)
    rows, rng = np.arange(len(patients)), np.random.default_rng(0)
    draws = (np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names)) for _ in range(RESAMPLES))
    return np.array([statistic(np.repeat(rows, counts[patient_of_row])) for counts in draws])


def estimate(
    statistic: Statistic, patients: Patients, share_of: Patients | None = None, if_constant: str = TOO_FEW
) -> Estimate | None:
    """None if it is undefined on all rows. A proportion names the patients that it is a `share_of`."""
    if not len(patients) or np.isnan(value := statistic(np.arange(len(patients)))):
        return None
    reason = TOO_FEW
    if len({*(patients if share_of is None else share_of)}) >= _MIN_PATIENTS:
        values = _resampled(statistic, patients)
        if np.isnan(values).mean() <= _MAX_UNDEFINED:
            low, high = np.nanpercentile(values, [2.5, 97.5])
            if high - low > _NARROWEST:
                return _rounded(value, low, high)
            reason = if_constant
    if share_of is not None:
        return _exact_share(value, len({*share_of}))
    return {"value": round(float(value), 4), "low": None, "high": None, "no_interval": reason}


def _exact_share(share: float, patients: int) -> Estimate:
    """Clopper and Pearson's interval. Each patient counts once, and a fraction of one widens it."""
    count = round(share * patients, 6)
    low, high = (binomtest(whole(count), patients).proportion_ci() for whole in (math.floor, math.ceil))
    return _rounded(share, low.low, high.high)


def _rounded(value: float, low: float, high: float) -> Estimate:
    return {"value": round(float(value), 4), "low": round(float(low), 4), "high": round(float(high), 4)}


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """Counted directly: scikit-learn's checks would take most of the time of thousands of resamples."""
    positives, negatives = scores[labels > 0], np.sort(scores[labels == 0])
    if not len(positives) or not len(negatives):
        return np.nan
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def auc_estimate(labels: np.ndarray, scores: np.ndarray, patients: Patients) -> Estimate | None:
    """An AUC is the share of pairs in the right order. If that is all or none, the independent pairs bound it."""
    if (value := auc(labels, scores)) in (0, 1):
        return _exact_share(value, min(len({*np.asarray(patients)[rows]}) for rows in (labels > 0, labels == 0)))
    return estimate(lambda rows: auc(labels[rows], scores[rows]), patients)


def _auc_difference(labels: np.ndarray, scores: np.ndarray, reference: np.ndarray) -> Statistic:
    return lambda rows: auc(labels[rows], scores[rows]) - auc(labels[rows], reference[rows])


def auc_gain(labels: np.ndarray, scores: np.ndarray, reference: np.ndarray, patients: Patients) -> Estimate | None:
    """The AUC of `scores` less that of `reference`, on the same resamples."""
    return estimate(_auc_difference(labels, scores, reference), patients, if_constant=NEVER_VARIES)


def paired_test(first: Statistic, second: Statistic, patients: Patients) -> tuple[Estimate | None, float | None]:
    """The first less the second, and a two-tailed p from the same resamples. With no interval, there is no p."""

    def difference(rows: np.ndarray) -> float:
        return first(rows) - second(rows)

    figure = estimate(difference, patients, if_constant=NEVER_VARIES)
    if not figure or figure.get("no_interval") == TOO_FEW:
        return figure, None
    values = _resampled(difference, patients)
    tail = min((values <= 0).sum(), (values >= 0).sum())
    return figure, min(2 * float(tail + 1) / float(np.isfinite(values).sum() + 1), 1)


def auc_change(labels: np.ndarray, scores: np.ndarray, reference: np.ndarray, patients: Patients) -> Estimate | None:
    """As `auc_gain`, but with the resamples' range however few the patients are, for a check that has to decide."""
    change = _auc_difference(labels, scores, reference)
    if np.isnan(value := change(np.arange(len(patients)))):
        return None
    return _rounded(value, *np.nanpercentile(_resampled(change, patients), [2.5, 97.5]))


def mean_estimate(values: np.ndarray, patients: Patients) -> Estimate | None:
    return estimate(lambda rows: float(values[rows].mean()), patients, patients if values.dtype == bool else None)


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
