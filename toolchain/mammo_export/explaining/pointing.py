"""How often a map's peak falls on the lesion (the pointing game), and how often it would by chance."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mammo_export.data.cases import Case
from mammo_export.data.subjects import load_subjects
from mammo_export.explaining.explainer import Explainer, JudgedLesion, peak
from mammo_export.metrics.statistics import mean_estimate
from mammo_export.templates.tables import show, table
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.progress import progress
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.request import Request
from mammo_infer.preprocess.patches import PatchSpec, square_matrix

_COLUMNS = {
    "on_lesion": "Peak on the lesion",
    "random_point": "Chance: a random point",
    "other_peaks": "Chance: the other maps' peaks",
}


def measure_pointing(explainer: Explainer, cases: list[Case], out: Path) -> str:
    model = explainer.model
    subjects, _ = load_subjects(model, cases, {})
    peaks: dict[str, list[tuple[int, int]]] = defaultdict(list)
    targets, patients, malignant = [], [], []
    for subject in progress([subject for subject in subjects if subject.masses], "explaining"):
        for masses in [subject.masses] if model.view.whole else [[mass] for mass in subject.masses]:
            boxes = [box for _, box in masses]
            descriptors = masses[0][0].descriptors if model.masses.needs else NO_DESCRIPTORS
            request = Request() if model.view.whole else Request(boxes[0], descriptors=descriptors)
            for judged in explainer.examine(subject.image, request)[1]:
                for name, heat in explainer.maps(judged).items():
                    peaks[name].append(peak(heat))
                targets.append(_on_patch(boxes, judged, model.masses.features.spec))
                patients.append(subject.patient)
                malignant.append(any(case.malignant for case, _ in masses))
    if not targets:
        needs = f", with the descriptors that this bundle needs ({model.masses.needs})" if model.masses.needs else ""
        raise DataError(f"no test row has a box that could be judged{needs}")

    groups = {"all": np.ones(len(targets), bool), "malignant": np.array(malignant)}
    figures: dict[str, Any] = {
        f"{name}, {group}": _figures(np.array(targets)[rows], np.array(found)[rows], np.array(patients)[rows])
        for name, found in peaks.items()
        for group, rows in groups.items()
        if rows.any()
    }
    write_json(out / "pointing.json", {"model": vars(model.name), "maps": figures})
    lines = [(name, each["count"], *(show(each[key]) for key in _COLUMNS)) for name, each in figures.items()]
    return table(["Map", "Count", *_COLUMNS.values()], lines)


def _on_patch(boxes: list[Box], judged: JudgedLesion, spec: PatchSpec) -> np.ndarray:
    mask = np.zeros(judged.view.pixels.shape, np.uint8)
    for box in boxes:
        cv2.rectangle(mask, tuple(map(int, judged.view.mapping.to_copy(box).rounded())), 1, cv2.FILLED)
    matrix = square_matrix(spec.window(judged.view, judged.box), spec.size)
    return cv2.warpAffine(mask, matrix, (spec.size, spec.size), flags=cv2.INTER_NEAREST) > 0


def _figures(targets: np.ndarray, peaks: np.ndarray, patients: np.ndarray) -> dict[str, Any]:
    """A lesion lies in its patch's middle, so a map that always points there gains nothing on the others' peaks."""
    hits = targets[:, peaks[:, 0], peaks[:, 1]]  # by target and by peak
    rates = hits.diagonal(), targets.mean(axis=(1, 2)), (hits.sum(axis=1) - hits.diagonal()) / max(len(hits) - 1, 1)
    return {"count": len(hits)} | {
        key: mean_estimate(each, patients) for key, each in zip(_COLUMNS, rates, strict=True)
    }
