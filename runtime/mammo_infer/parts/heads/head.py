"""What every head does."""

from abc import ABC, abstractmethod
from typing import ClassVar

from mammo_infer.parts.classifier import Features


class Head(ABC):
    reads_surroundings: ClassVar[bool] = False

    @abstractmethod
    def logit(self, features: Features) -> float: ...

    def normal_logit(self, features: Features) -> float | None:
        """Of normal against benign, in a bundle that has three classes."""
        return features.normal

    def __str__(self) -> str:
        return type(self).__name__.removesuffix("Head").lower()
