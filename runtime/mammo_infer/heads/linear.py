"""A weighted sum of the embedding."""

import json
from dataclasses import dataclass

import numpy as np

from mammo_infer.bundle import Part
from mammo_infer.classifier import Features
from mammo_infer.engines import EngineChoice


@dataclass(frozen=True)
class LinearHead:
    mean: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray

    @classmethod
    def load(cls, part: Part, _engine: EngineChoice) -> "LinearHead":
        return cls(**{name: np.array(values, float) for name, values in json.loads(part.read("linear")).items()})

    def logit(self, features: Features) -> float:
        return float(self.weights @ (features.embedding - self.mean) + self.intercept)
