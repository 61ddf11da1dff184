"""How well flags, classes and probabilities agree with the truth."""

import numpy as np

_BINS = 10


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
