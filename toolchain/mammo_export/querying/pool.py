"""Rank a pool's images by how unsure a model is of them, and pick different ones."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import entropy

from mammo_export.workspace.progress import progress, say
from mammo_infer.analysis.model import Model
from mammo_infer.domain.errors import InputError
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.result import Result
from mammo_infer.domain.text import printable
from mammo_infer.domain.view import View
from mammo_infer.inputs.items import InputItem
from mammo_infer.preprocess.patches import cut_square

# Resized copies correlate over 0.9, and different patients under 0.6.
_SIDE, _ALIKE = 48, 0.7


@dataclass(frozen=True)
class ScoredImage:
    item: InputItem
    entropy: float
    fingerprint: np.ndarray


def uncertainty(result: Result) -> float:
    """The predictive entropy, in bits."""
    malignant = result.probability or 0
    return float(entropy(list((result.probabilities or {}).values()) or [malignant, 1 - malignant], base=2))


def fingerprint(view: View, box: Box | None) -> np.ndarray:
    """Of unit length, and of the detail alone: all breasts have much the same outline."""
    small = cut_square(view.pixels, view.mapping.to_copy(box) if box else view.frame, _SIDE)
    detail = small - cv2.GaussianBlur(small, (0, 0), 1)
    detail = np.tanh(detail / max(0.02 * float(small.std()), 1e-6))  # or the skin line would outweigh all else
    return detail / max(float(np.linalg.norm(detail)), 1e-6)


def fingerprints(model: Model, labelled: list[tuple[Path, Box | None]]) -> list[np.ndarray]:
    """Of each image, and of each box."""
    found = []
    for image, box in progress(labelled, "reading labelled images", disable=not labelled):
        try:
            view = model.view.view_of(model.read(image))
        except InputError:  # moved since it was labelled
            continue
        found += [fingerprint(view, each) for each in {None, box}]
    return found


def score_pool(model: Model, items: list[InputItem]) -> list[ScoredImage]:
    """The most uncertain first."""
    scored, reasons = [], Counter[str]()
    for item in progress(items, "scoring the pool"):
        result, _, view = model.examine(item.path, item.request)
        if item.problem or not view or result.frame:
            reasons[item.problem or result.reason or "a cine loop, which can't be trained on"] += 1
        else:
            scored.append(ScoredImage(item, uncertainty(result), fingerprint(view, item.request.roi)))
    for reason, count in reasons.most_common(5):
        say(printable(f"  Left out {count}: {reason}"))
    return sorted(scored, key=lambda each: -each.entropy)


def pick_different(ranked: list[ScoredImage], known: list[np.ndarray], count: int) -> list[ScoredImage]:
    """In order, but none that looks like a known image or an earlier pick, mirrored or not."""
    seen = np.zeros((len(known) + count, _SIDE * _SIDE), np.float32)
    seen[: len(known)] = np.reshape(known, (-1, _SIDE * _SIDE))
    picked: list[ScoredImage] = []
    for each in ranked:
        both_ways = np.stack([each.fingerprint.ravel(), each.fingerprint[:, ::-1].ravel()], axis=1)
        if len(picked) < count and (seen @ both_ways).max() < _ALIKE:
            seen[len(known) + len(picked)] = each.fingerprint.ravel()
            picked.append(each)
    return picked
