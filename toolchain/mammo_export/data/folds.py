"""Cross-validation folds that keep each patient's rows together."""

from collections.abc import Sequence

import numpy as np

Folds = list[tuple[np.ndarray, np.ndarray]]


def patient_folds(patients: Sequence[str] | np.ndarray, labels: np.ndarray, seed: int, count: int = 5) -> Folds:
    """Pairs of training and validation row numbers, with the cancer patients dealt out evenly."""
    names, patient_of_row = np.unique(patients, return_inverse=True)
    has_cancer = np.bincount(patient_of_row, labels) > 0
    shuffled = np.random.default_rng(seed).permutation(len(names))
    dealt = shuffled[np.argsort(has_cancer[shuffled], kind="stable")]
    fold_of_patient = np.empty(len(names), int)
    fold_of_patient[dealt] = np.arange(len(names)) % count
    fold = fold_of_patient[patient_of_row]
    return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in np.unique(fold)]
