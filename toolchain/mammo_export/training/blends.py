"""Weigh the classifier's logit against a dense finder's, before any trees."""

from typing import get_args

import numpy as np
from scipy.optimize import minimize

from mammo_infer.parts.classifier import Features
from mammo_infer.parts.heads.context import Blends, Situation, blended, situation

_MIN_ROWS_PER_CLASS = 10
_PENALTY = 2  # on the squared weights, which shares them out among inputs that say much the same


def fit_blends(features: list[Features], labels: np.ndarray) -> Blends:
    """A situation with too few rows takes the classifier's logit alone, as all rows weigh it."""
    inputs, situations = np.array(list(map(blended, features))), np.array(list(map(situation, features)))
    alone = _logistic(inputs * (1, 1, 0, 0), labels)
    blends = {}
    for name in get_args(Situation):
        rows = situations == name
        has_enough = min(labels[rows].sum(), (1 - labels[rows]).sum()) >= _MIN_ROWS_PER_CLASS
        blends[name] = _logistic(inputs[rows], labels[rows]) if has_enough else alone
    return blends


def _logistic(inputs: np.ndarray, labels: np.ndarray) -> tuple[float, float, float, float]:
    """The first input is the constant. No other may count against cancer, and the classifier always has some say."""

    def loss(weights: np.ndarray) -> float:
        logits = inputs @ weights
        return float((np.logaddexp(0, logits) - labels * logits).sum() + _PENALTY * (weights[1:] ** 2).sum())

    fitted = minimize(loss, np.zeros(4), bounds=[(None, None), (0.05, None), (0, None), (0, None)])
    baseline, classifier, cancer, malignancy = fitted.x.round(6).tolist()
    return baseline, classifier, cancer, malignancy
