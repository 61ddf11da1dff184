"""Boosted trees whose sum is added to a multiple of the network's logit."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from mammo_infer.engines import EngineChoice
from mammo_infer.parts.classifier import Features
from mammo_infer.parts.heads.compiled import CompiledTrees, native_target
from mammo_infer.parts.heads.head import Head
from mammo_infer.parts.heads.portable import PortableTrees
from mammo_infer.parts.part import Part

# Begins the keys and names of the files of the second set of trees.
NORMAL = "normal-"
NETWORK = "the network's logit"


def tree_inputs(features: Features, embedding: Sequence[int]) -> np.ndarray:
    values = [features.logit, features.size, *features.descriptors.encode(), *features.embedding[list(embedding)]]
    # Through float32, because the compiled code reads some float64 bit patterns as "missing".
    return np.array(values, np.float32).astype(np.float64)


class _Settings(Struct):
    embedding: list[int]
    logit_weight: float


@dataclass(frozen=True)
class TreeHead(Head):
    trees: Callable[[np.ndarray], float]
    embedding: Sequence[int]
    logit_weight: float
    normal_trees: Callable[[np.ndarray], float] | None = None  # with three classes, normal against benign

    @classmethod
    def load(cls, part: Part, _engine: EngineChoice) -> "TreeHead":
        normal = load_trees(part, NORMAL) if part.kind == "three-class-trees" else None
        settings = part.settings(_Settings)
        return cls(load_trees(part, ""), settings.embedding, settings.logit_weight, normal)

    def logit(self, features: Features) -> float:
        return sum(self.terms(features).values()) + self.trees(self.inputs(features))

    def terms(self, features: Features) -> dict[str, float]:
        """What the trees' sum is added to."""
        return {NETWORK: self.logit_weight * features.logit}

    def inputs(self, features: Features) -> np.ndarray:
        return tree_inputs(features, self.embedding)

    def normal_logit(self, features: Features) -> float | None:
        return self.normal_trees(tree_inputs(features, self.embedding)) if self.normal_trees else features.normal

    def __str__(self) -> str:
        return "compiled" if isinstance(self.trees, CompiledTrees) else "portable"


def load_trees(part: Part, prefix: str) -> Callable[[np.ndarray], float]:
    portable, target = PortableTrees(json.loads(part.read(f"{prefix}trees"))), prefix + native_target()
    if part.trusted and target in part.files:
        part.read(target)  # checks it
        return CompiledTrees(part.folder / part.files[target])
    return portable
