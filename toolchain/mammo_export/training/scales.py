"""From held-out logits to probabilities, thresholds, and what each threshold costs."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import structs
from pydantic import Field

from mammo_export.data.roles import MIN_PATIENTS_PER_CLASS
from mammo_export.metrics.statistics import SHOWN_SENSITIVITIES, platt, threshold_for
from mammo_export.workspace.settings import Added, StageSettings
from mammo_infer.parts.calibration import DIGITS, Scale

_CURVE_STEPS = 100
_Threshold = Annotated[float, Field(gt=0, lt=1)] | Literal["by-sensitivity"]


class CalibrationSettings(StageSettings):
    sensitivity: float = Field(0.9, gt=0, le=1)
    """The share of held-out cancers that each threshold flags."""
    false_alarms: float = Field(0.5, ge=0)
    """The false alarms that the finder's cut-off allows for each image."""
    threshold: Added[_Threshold] = "by-sensitivity"
    """A probability to flag from, whatever sensitivity that gives."""
    even_odds: Added[bool] = False
    """With normal images, put the cut-off where normal and benign are equally likely, so that label and classes
    agree."""
    pooled: Added[bool] = False
    """Judge a whole image by a dense finder's own score, and leave the classifier to given lesions. With a `base`, it
    applies only if that bundle does so too, and not if its classifier alone was trained further."""
    three_classes: Added[bool] = True
    """With enough normal images, also give a whole image's chances of normal and of benign."""

    def scale(self, labels: np.ndarray, logits: np.ndarray) -> Scale:
        fitted = fit_scale(labels, logits, self.sensitivity)
        return fitted if self.threshold == "by-sensitivity" else structs.replace(fitted, threshold=self.threshold)


def fit_scale(labels: np.ndarray, logits: np.ndarray, sensitivity: float) -> Scale:
    scale = Scale(*platt(labels, logits))

    def threshold(share: float) -> float:
        return scale.probability(threshold_for(share, labels, logits))

    curve = tuple(threshold(step / _CURVE_STEPS) for step in range(1, _CURVE_STEPS + 1))
    return structs.replace(scale, threshold=threshold(sensitivity), curve=curve)


def specificities(scale: Scale, logits: np.ndarray) -> list[float | None]:
    """The share of these cases without cancer that each of `SHOWN_SENSITIVITIES` leaves unflagged."""
    chances = np.array([scale.probability(logit) for logit in logits])
    return [
        round(float(np.mean(chances < scale.at(each).threshold)), DIGITS) if len(logits) else None
        for each in SHOWN_SENSITIVITIES
    ]


def normal_scale(rows: Sequence[tuple[str, str, float]]) -> Scale | None:
    """Normal against benign, from patients, labels and logits, if there are enough patients with each."""
    for wanted in ("normal", "benign"):
        if len({patient for patient, label, _ in rows if label == wanted}) < MIN_PATIENTS_PER_CLASS:
            return None
    return Scale(*platt(*np.array([(label == "normal", logit) for _, label, logit in rows if label != "malignant"]).T))
