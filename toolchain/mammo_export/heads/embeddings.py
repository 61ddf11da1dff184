"""The table that a selector or an SVM learns from: each training lesion's embedding."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mammo_export.data.folds import Folds, patient_folds
from mammo_export.data.split import FIT, VALIDATION
from mammo_export.data.store import evenly, labels_of, load_lesions, without_crops
from mammo_export.export.parts import load_stage_part
from mammo_export.stage import progress
from mammo_infer.descriptors import NO_DESCRIPTORS

# An SVM's time grows with the square of its rows, and a search fits thousands.
_MAX_ROWS = 4000


@dataclass(frozen=True)
class Embeddings:
    values: np.ndarray
    labels: np.ndarray
    folds: Folds

    @classmethod
    def measure(cls, views: Path, source: Path, selection: Path | None, seed: int) -> "Embeddings":
        lesions = evenly(without_crops(load_lesions(views, [FIT, VALIDATION])), _MAX_ROWS)
        features = load_stage_part(source).features
        found = (features(each.image.view(), each.box, NO_DESCRIPTORS) for each in progress(lesions, "measuring"))
        chosen = map(load_stage_part(selection), found) if selection else found
        labels = labels_of(lesions)
        folds = patient_folds([lesion.image.patient for lesion in lesions], labels, seed)
        return cls(np.array([each.embedding for each in chosen], float), labels, folds)
