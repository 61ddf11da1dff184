"""The values of a feature source's embedding that go on to the head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mammo_infer.bundle import Part
from mammo_infer.classifier import Features
from mammo_infer.engines import EngineChoice


@dataclass(frozen=True)
class Selection:
    indices: Sequence[int]

    @classmethod
    def load(cls, part: Part, _engine: EngineChoice) -> "Selection":
        return cls(part.spec["indices"])

    def __call__(self, features: Features) -> Features:
        return replace(features, embedding=features.embedding[list(self.indices)])
