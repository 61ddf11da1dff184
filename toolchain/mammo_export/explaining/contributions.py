"""What each of a head's inputs adds to its logit. With the baseline, they sum to it exactly."""

from collections import Counter
from dataclasses import replace
from typing import Any, cast

import numpy as np

from mammo_infer.classifier import Features
from mammo_infer.descriptors import ENCODED_NAMES, Descriptors
from mammo_infer.geometry import Box
from mammo_infer.heads.linear import LinearHead
from mammo_infer.heads.portable import PortableTrees
from mammo_infer.heads.svm import SvmHead
from mammo_infer.heads.trees import TreeHead, tree_inputs
from mammo_infer.measures.source import LesionMeasures
from mammo_infer.model import Model
from mammo_infer.preprocess.view import View

BASELINE, NETWORK = "baseline", "the network's logit"
_PATH_STEPS = 16


def contributions(model: Model, view: View, lesion: Box, descriptors: Descriptors) -> dict[str, float]:
    """Largest first. A tree head must have been loaded untrusted, as data."""
    features = model.features.features(view, lesion, descriptors)
    names = [f"embedding {index}" for index in range(len(features.embedding))]
    if isinstance(model.features, LesionMeasures):
        names = list(model.features.measures(view, lesion))
    if model.selection:
        features, names = model.selection(features), [names[index] for index in model.selection.indices]
    if isinstance(model.head, TreeHead):
        shares = _of_trees(model.head, features, names)
    else:
        shares = _from_the_mean(model.head, features, names) if model.head else {NETWORK: features.logit}
    return {name: share for name, share in sorted(shares.items(), key=lambda each: -abs(each[1])) if share}


def _of_trees(head: TreeHead, features: Features, embedding_names: list[str]) -> dict[str, float]:
    """Saabas's: each split on the way down is credited with the change in the mean of the branches ahead."""
    described = (name if features.descriptors.only([name]) else f"no {name} given" for name in ENCODED_NAMES)
    names = [NETWORK, "size", *described, *(embedding_names[index] for index in head.embedding)]
    values, shares = tree_inputs(features, head.embedding), cast(dict[str, float], Counter())
    shares[NETWORK] = head.logit_weight * features.logit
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
