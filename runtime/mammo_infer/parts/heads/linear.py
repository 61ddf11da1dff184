"""A weighted sum of the embedding."""

from dataclasses import dataclass

import numpy as np

from mammo_infer.parts.classifier import Features
from mammo_infer.parts.heads.arrays import ArrayHead


@dataclass(frozen=True)
class LinearHead(ArrayHead):
    mean: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray

    def logit(self, features: Features) -> float:
        return float(self.weights @ (features.embedding - self.mean) + self.intercept)
