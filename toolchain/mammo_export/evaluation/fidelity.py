"""Whether two forms of one model, such as float and int8, give the same final answers."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mammo_export.data.descriptor_sets import DESCRIPTOR_SETS
from mammo_export.data.store import Lesion, StoredImage
from mammo_export.metrics.detection import Marks
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.task import Verdict
from mammo_infer.tasks.masses import MassTask

# A label or a mark that changes within this much of its threshold was never clear.
_MARGIN = 0.05
_SCORES = ("heat", "cancer")
_SAME_PLACE = 0.5  # of two boxes' union that they share


class Answers(NamedTuple):
    raw: np.ndarray  # the network's own logits, or its heat maps
    verdicts: list[Verdict]
    marks: list[Marks] = []
    cut_off: float = 0

    @property
    def probabilities(self) -> np.ndarray:
        return np.array([each.probability for each in self.verdicts])

    @property
    def flagged(self) -> np.ndarray:
        return np.array([each.label == "suspicious" for each in self.verdicts])


def answer_lesions(task: MassTask, lesions: list[Lesion], set_name: str = "image") -> Answers:
    names = DESCRIPTOR_SETS[set_name]
    seen = [task.features_of(each.image.view(), each.box, each.descriptors.only(names)) for each in lesions]
    return Answers(np.array([each.logit for each in seen]), list(map(task.of_mass, seen)))


def search_images(task: MassTask, images: list[StoredImage]) -> Answers:
    assert task.finder
    finder, verdicts, marks = task.finder, [], []
    raw: list[np.ndarray] = []
    seen: dict[bytes, dict[str, np.ndarray]] = {}

    def recording(**inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Each canvas runs once, however often it is asked for."""
        if (key := inputs["canvas"].tobytes()) not in seen:
            seen[key] = finder.network(**inputs)
            raw.extend(seen[key][name] for name in _SCORES if name in seen[key])
        return seen[key]

    task = replace(task, finder=replace(finder, network=recording))
    for image in images:
        seen.clear()
        verdicts.append(task.search(view := image.view()))
        marks.append(Marks.match(task.candidates(view), [lesion.box for lesion in image.lesions]))
    return Answers(np.concatenate(raw, axis=None), verdicts, marks, task.calibration.min_score)


def correlation(first: Answers, second: Answers) -> float:
    """Zero if either is constant, so that a dead network fails."""
    varies = np.ptp(first.raw) and np.ptp(second.raw)
    return round(float(np.corrcoef(first.raw, second.raw)[0, 1]), 4) if varies else 0.0


def differences(first: Answers, second: Answers) -> dict[str, Any]:
    change, flipped = np.abs(first.probabilities - second.probabilities), first.flagged != second.flagged
    kept = _boxes_kept(first, second) + _boxes_kept(second, first)
    return {
        "count": len(change),
        "mean_change": round(float(change.mean()), 4),
        "largest_change": round(float(change.max()), 4),
        "labels_changed": int(flipped.sum()),
        "clear_labels_changed": int((flipped & (change > _MARGIN)).sum()),
        "boxes": len(kept),
        "boxes_lost": kept.count(False),
    }


def _boxes_kept(first: Answers, second: Answers) -> list[bool]:
    """For each mark that the first lists clearly, whether the second lists one in its place."""
    return [
        any(_overlap(mark.box, other.box) >= _SAME_PLACE for other in theirs.findings)
        for ours, theirs in zip(first.verdicts, second.verdicts, strict=True)
        for mark in ours.findings
        if (mark.score or 0) >= first.cut_off + _MARGIN
    ]


def _overlap(first: Box, second: Box) -> float:
    shared = first.intersection(second).area
    return shared / (first.area + second.area - shared)
