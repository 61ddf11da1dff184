"""The head: compiled, walked from data, and in LightGBM itself."""

import json
from functools import partial
from typing import Any

import lightgbm
import numpy as np

from mammo_infer.analysis.board.timing import Calls, interleaved
from mammo_infer.analysis.model import Model
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.bundle import Bundle
from mammo_infer.parts.classifier import Features
from mammo_infer.parts.heads.portable import PortableTrees
from mammo_infer.parts.heads.trees import TreeHead

_NAN_IS_MISSING, _MISSING_GOES_LEFT = 8, 2


def time_head(bundle: Bundle) -> dict[str, dict[str, float]]:
    head, trees = Model.load().masses.head, json.loads(bundle.read("head.json"))
    assert isinstance(head, TreeHead)
    width = len(head.inputs(Features(0, np.zeros(max(head.embedding, default=0) + 1), 0, NO_DESCRIPTORS)))
    row = np.random.default_rng(0).random(width, np.float32).astype(float)
    booster = lightgbm.Booster(model_str=_as_lightgbm(trees, len(row)))
    calls: Calls = {
        "compiled": partial(head.trees, row),
        "portable": partial(PortableTrees(trees), row),
        "LightGBM": partial(booster.predict, row[None], raw_score=True, num_threads=1),
    }
    np.testing.assert_allclose(booster.predict(row[None], raw_score=True), head.trees(row), atol=1e-9)
    return interleaved(calls, 1000)


def _as_lightgbm(trees: list[Any], width: int) -> str:
    """A bundle keeps no LightGBM model, so this writes its trees back in that text format."""
    lines = ["tree", "version=v4", "num_class=1", "num_tree_per_iteration=1", "label_index=0"]
    lines += [f"max_feature_idx={width - 1}", "objective=binary sigmoid:1"]
    lines += ["feature_names=" + " ".join(f"f{n}" for n in range(width)), "feature_infos=" + " ".join(["none"] * width)]
    for number, tree in enumerate(trees):
        splits: list[list[float]] = []
        leaves: list[float] = []
        _flatten(tree, splits, leaves)
        lines += ["", f"Tree={number}", f"num_leaves={len(leaves)}", "num_cat=0", "shrinkage=1"]
        names = "split_feature", "threshold", "decision_type", "left_child", "right_child"
        columns = dict(zip(names, zip(*splits, strict=True), strict=False)) | {"leaf_value": leaves}
        lines += [f"{name}={' '.join(map(str, values))}" for name, values in columns.items()]
    return "\n".join([*lines, "", "end of trees", ""])


def _flatten(node: Any, splits: list[list[float]], leaves: list[float]) -> int:
    if not isinstance(node, list):
        leaves.append(node)
        return -len(leaves)
    index, threshold, missing_left, *children = node
    number = len(splits)
    splits.append([index, threshold, _NAN_IS_MISSING + _MISSING_GOES_LEFT * missing_left])
    splits[number] += [_flatten(child, splits, leaves) for child in children]
    return number
