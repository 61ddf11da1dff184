"""How well a dense finder does on held-out patients, measured after each step that makes it."""

from collections.abc import Iterable

import numpy as np

from mammo_export.data.store import StoredImage
from mammo_export.metrics.detection import Marks, sensitivity_at
from mammo_export.metrics.statistics import auc, auc_estimate
from mammo_infer.parts.calibration import DIGITS
from mammo_infer.parts.dense_finder import Survey


def finder_figures(images: list[StoredImage], surveys: Iterable[Survey]) -> dict[str, object]:
    """Empty without both kinds of image, as when every patient trains."""
    labels = np.array([image.malignant for image in images], float)
    if len(set(labels)) < 2:
        return {}
    evidence, marks, masses = [], [], []
    for image, survey in zip(images, surveys, strict=True):
        evidence.append(survey.evidence)
        marks += [Marks.match(survey.marks(), [mass.box for mass in image.masses])] * image.fully_boxed
        masses += [(mass.malignant, survey.around(mass.box).malignancy) for mass in image.masses]
    has_both = len({malignant for malignant, _ in masses}) > 1
    return {
        "image_auc": auc_estimate(labels, np.array(evidence), [image.patient for image in images]),
        "finder_sensitivity": round(sensitivity_at(marks, 1), DIGITS) if any(each.hits for each in marks) else None,
        "mass_auc": round(auc(*np.array(masses).T), DIGITS) if has_both else None,
    }
