"""The table that a selector or a head learns from: each training lesion's embedding."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from mammo_export.data.folds import Folds, patient_folds
from mammo_export.data.roles import FIT, VALIDATION
from mammo_export.data.store import evenly, labels_of, load_lesions, without_crops
from mammo_export.workspace.parts import load_stage_part
from mammo_export.workspace.progress import progress
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.classifier import Features

# An SVM's time grows with the square of its rows, and a search fits thousands.
MAX_EMBEDDED = 4000


@dataclass(frozen=True)
class Embeddings:
    values: np.ndarray
    labels: np.ndarray
    normal: np.ndarray
    patients: np.ndarray
    folds: Folds

    @classmethod
    def measure(cls, views: Path, source: Path, selection: Path | None, seed: int) -> "Embeddings":
        table = _measured(views, source)
        chosen = load_stage_part(selection).indices if selection else slice(None)
        return replace(table, values=table.values[:, chosen], folds=patient_folds(table.patients, table.labels, seed))

    def features(self) -> list[Features]:
        """Its rows, as the runtime hands them to a head."""
        return [Features(0, row, 0, NO_DESCRIPTORS) for row in self.values]


@lru_cache(1)  # a finished stage never changes, and the head's stage follows the selector's
def _measured(views: Path, source: Path) -> Embeddings:
    lesions = evenly(without_crops(load_lesions(views, [FIT, VALIDATION])), MAX_EMBEDDED)
    features = load_stage_part(source).features
    values = [
        features(each.image.view(), each.box, NO_DESCRIPTORS).embedding for each in progress(lesions, "measuring")
    ]
    normal, patients = np.array([each.normal for each in lesions]), np.array([each.image.patient for each in lesions])
    return Embeddings(np.array(values, float), labels_of(lesions), normal, patients, [])
