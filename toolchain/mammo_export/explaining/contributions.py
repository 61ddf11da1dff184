"""What each of a head's inputs adds to its logit. With the baseline, they sum to it exactly."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, cast

import numpy as np

from mammo_infer.domain.descriptors import ENCODED_NAMES, Descriptors
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import View
from mammo_infer.parts.classifier import Features
from mammo_infer.parts.dense_finder import Surroundings
from mammo_infer.parts.heads.context import BASELINE
from mammo_infer.parts.heads.linear import LinearHead
from mammo_infer.parts.heads.portable import PortableTrees
from mammo_infer.parts.heads.svm import SvmHead
from mammo_infer.parts.heads.trees import NETWORK, TreeHead
from mammo_infer.parts.measures.source import LesionMeasures
from mammo_infer.tasks.masses import MassTask

_SURROUNDINGS = {
    "heat": "the finder's score",
    "cancer": "the finder's cancer",
    "malignancy": "the finder's malignancy",
    "elsewhere": "the other marks",
    "depth": "position",
    "height": "position",
}
_PATH_STEPS = 16


def contributions(task: MassTask, view: View, lesion: Box, descriptors: Descriptors) -> dict[str, float]:
    """Largest first. A tree head must have been loaded untrusted, as data."""
    features = task.features_of(view, lesion, descriptors)
    names = [f"embedding {index}" for index in range(len(features.embedding))]
    if isinstance(task.features, LesionMeasures):
        names = list(task.features.measures(view, lesion))
    if task.selection:
        features, names = task.selection(features), [names[index] for index in task.selection.indices]
    if isinstance(task.head, TreeHead):
        shares = _of_trees(task.head, features, names)
    else:
        shares = (
            _from_the_mean(task.head, features, names)
            if isinstance(task.head, SvmHead | LinearHead)
            else {NETWORK: features.logit}
        )
    return {name: share for name, share in sorted(shares.items(), key=lambda each: -abs(each[1])) if share}


def _of_trees(head: TreeHead, features: Features, embedding_names: list[str]) -> dict[str, float]:
    """Saabas's: each split on the way down is credited with the change in the mean of the branches ahead."""
    described = (name if features.descriptors.only([name]) else f"no {name} given" for name in ENCODED_NAMES)
    names = [NETWORK, "size", *described, *(embedding_names[index] for index in head.embedding)]
    names += [_SURROUNDINGS[name] if features.surroundings else "being a crop" for name in Surroundings._fields]
    values, shares = head.inputs(features), defaultdict(float, head.terms(features))
    for node in cast(PortableTrees, head.trees).trees:
        shares[BASELINE] += _expected(node)
        while isinstance(node, list):
            index, threshold, missing_left, left, right = node
            goes_left = missing_left if np.isnan(values[index]) else values[index] <= threshold
            before, node = node, left if goes_left else right
            shares[names[index]] += _expected(node) - _expected(before)
    return shares


def _expected(node: Any) -> float:
    return (_expected(node[3]) + _expected(node[4])) / 2 if isinstance(node, list) else float(node)


def _from_the_mean(head: SvmHead | LinearHead, features: Features, names: list[str]) -> dict[str, float]:
    """Integrated gradients, from the average training lesion to this one, moving one value at a time."""
    point, shares = head.mean.copy(), np.zeros(len(names))
    baseline = last = head.logit(replace(features, embedding=point))
    for goal in np.linspace(head.mean, features.embedding, _PATH_STEPS + 1)[1:]:
        for index, value in enumerate(goal):
            point[index] = value
            logit = head.logit(replace(features, embedding=point))
            shares[index], last = shares[index] + logit - last, logit
    return {BASELINE: baseline, **dict(zip(names, shares.tolist(), strict=True))}
