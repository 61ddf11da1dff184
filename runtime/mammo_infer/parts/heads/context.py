"""Boosted trees that weigh the classifier's answer together with a dense finder's, and with where the box lies."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, get_args

import numpy as np
from msgspec import Struct

from mammo_infer.engines import EngineChoice
from mammo_infer.parts.classifier import Features
from mammo_infer.parts.dense_finder import Surroundings
from mammo_infer.parts.heads.trees import NETWORK, TreeHead, load_trees, tree_inputs
from mammo_infer.parts.index import FieldError
from mammo_infer.parts.part import Part

# The networks deserve other weights when descriptors are given, and on a crop there is only the classifier.
Situation = Literal["crop", "described crop", "box", "described box"]
Blends = dict[Situation, tuple[float, float, float, float]]
BASELINE = "baseline"
BLENDED = (BASELINE, NETWORK, "the finder's cancer", "the finder's malignancy")


def situation(features: Features) -> Situation:
    if features.surroundings:
        return "described box" if features.descriptors.describe_the_mass else "box"
    return "described crop" if features.descriptors.describe_the_mass else "crop"


def blended(features: Features) -> list[float]:
    around = features.surroundings
    return [1, features.logit, *((around.cancer, around.malignancy) if around else (0, 0))]


def context_inputs(features: Features, embedding: list[int]) -> np.ndarray:
    around = np.array(features.surroundings or [np.nan] * len(Surroundings._fields), np.float32)
    return np.concatenate([tree_inputs(features, embedding), around])


class _Settings(Struct):
    embedding: list[int]
    blends: Blends


@dataclass(frozen=True)
class ContextHead(TreeHead):
    blends: Blends = field(default_factory=dict)
    kind: ClassVar[str] = "context-trees"
    reads_surroundings: ClassVar[bool] = True

    @classmethod
    def load(cls, part: Part, _engine: EngineChoice) -> "ContextHead":
        settings = part.settings(_Settings)
        if missing := set(get_args(Situation)) - settings.blends.keys():
            raise FieldError(f"`{part.field}.blends`: missing `{min(missing)}`")
        return cls(load_trees(part, ""), settings.embedding, 1, blends=settings.blends)

    def terms(self, features: Features) -> dict[str, float]:
        weights = self.blends[situation(features)]
        return {name: weight * value for name, weight, value in zip(BLENDED, weights, blended(features), strict=True)}

    def inputs(self, features: Features) -> np.ndarray:
        return context_inputs(features, list(self.embedding))
