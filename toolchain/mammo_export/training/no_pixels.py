"""Logistic regression on the descriptors alone: what every figure that uses them has to beat."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from mammo_export.data.cases import Case
from mammo_export.data.descriptor_sets import DESCRIPTOR_SETS, given_sets, multi_hot
from mammo_export.data.store import Lesion, labels_of
from mammo_export.metrics.statistics import auc


def no_pixel_aucs(known: list[Lesion], unseen: list[Lesion]) -> dict[str, float]:
    sets = given_sets([lesion.descriptors for lesion in known])
    return {
        set_name: auc(labels_of(unseen), fit_no_pixels(known, DESCRIPTOR_SETS[set_name])(unseen)) for set_name in sets
    }


def fit_no_pixels(
    known: Sequence[Case | Lesion], names: tuple[str, ...]
) -> Callable[[Sequence[Case | Lesion]], np.ndarray]:
    def inputs(rows: Sequence[Case | Lesion]) -> np.ndarray:
        return multi_hot([row.descriptors.only(names) for row in rows])

    model = LogisticRegression(max_iter=1000).fit(inputs(known), [row.malignant for row in known])
    return lambda rows: model.predict_proba(inputs(rows))[:, 1]
