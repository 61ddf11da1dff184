"""What a breast's second view adds."""

from collections import defaultdict
from typing import Any

import numpy as np

from mammo_export.evaluation.decisions import Answer
from mammo_export.metrics.statistics import auc_estimate, auc_gain
from mammo_infer.analysis.two_views import combine_views


def measure_breasts(answers: list[Answer]) -> dict[str, Any] | None:
    """Of those that have both a CC and an MLO image."""
    breasts: dict[tuple[str | None, ...], list[Answer]] = defaultdict(list)
    for answer in answers:
        if answer.result.side:
            breasts[answer.patient, answer.result.study, answer.result.side].append(answer)
    rows = [
        (any(each.malignant for each in breast), both, max(each.probability for each in breast), breast[0].patient)
        for breast in breasts.values()
        if (both := combine_views(each.result for each in breast)) is not None
    ]
    if not rows:
        return None
    labels, combined, highest, patients = map(np.array, zip(*rows, strict=True))
    return {
        "count": len(rows),
        "auc": auc_estimate(labels, combined, patients),
        "gain_over_highest": auc_gain(labels, combined, highest, patients),
    }
