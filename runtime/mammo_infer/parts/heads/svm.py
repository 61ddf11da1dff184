"""A support vector machine with a Gaussian kernel, evaluated from its stored vectors."""

from dataclasses import dataclass

import numpy as np

from mammo_infer.parts.classifier import Features
from mammo_infer.parts.heads.arrays import ArrayHead


@dataclass(frozen=True)
class SvmHead(ArrayHead):
    """The vectors are in z-scores of the embedding, by `mean` and `spread`."""

    mean: np.ndarray
    spread: np.ndarray
    vectors: np.ndarray
    weights: np.ndarray
    gamma: np.ndarray
    intercept: np.ndarray

    def logit(self, features: Features) -> float:
        distances = ((self.vectors - (features.embedding - self.mean) / self.spread) ** 2).sum(axis=1)
        return float(self.weights @ np.exp(-self.gamma * distances) + self.intercept)
