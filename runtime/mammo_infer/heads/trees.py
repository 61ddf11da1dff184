"""Boosted trees whose sum is added to a multiple of the network's logit."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mammo_infer.bundle import Part
from mammo_infer.classifier import Features
from mammo_infer.engines import EngineChoice
from mammo_infer.heads.compiled import CompiledTrees, native_target
from mammo_infer.heads.portable import PortableTrees

# Begins the keys and names of the files of the second set of trees.
NORMAL = "normal-"


def tree_inputs(features: Features, embedding: Sequence[int]) -> np.ndarray:
    values = [features.logit, features.size, *features.descriptors.encode(), *features.embedding[list(embedding)]]
    # Through float32, because the compiled code reads some float64 bit patterns as "missing".
    return np.array(values, np.float32).astype(np.float64)


@dataclass(frozen=True)
class TreeHead:
    trees: Callable[[np.ndarray], float]
    embedding: Sequence[int]
    logit_weight: float
    normal_trees: Callable[[np.ndarray], float] | None = None  # with three classes, normal against benign

    @classmethod
    def load(cls, part: Part, _engine: EngineChoice) -> "TreeHead":
        normal = _load_trees(part, NORMAL) if part.spec["kind"] == "three-class-trees" else None
        return cls(_load_trees(part, ""), part.spec["embedding"], part.spec["logit_weight"], normal)

    def logit(self, features: Features) -> float:
        return self.logit_weight * features.logit + self.trees(tree_inputs(features, self.embedding))


def _load_trees(part: Part, prefix: str) -> Callable[[np.ndarray], float]:
    portable, target = PortableTrees(json.loads(part.read(f"{prefix}trees"))), prefix + native_target()
    if part.trusted and target in part.spec["files"]:
        part.read(target)  # checks it
        return CompiledTrees(part.folder / part.spec["files"][target])
    return portable
