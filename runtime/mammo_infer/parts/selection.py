"""The values of a feature source's embedding that go on to the head."""

from dataclasses import replace

from msgspec import Struct

from mammo_infer.engines import EngineChoice
from mammo_infer.parts.classifier import Features
from mammo_infer.parts.part import Part


class Selection(Struct, frozen=True):
    indices: list[int]

    @classmethod
    def load(cls, part: Part, _engine: EngineChoice) -> "Selection":
        return part.settings(cls)

    def __call__(self, features: Features) -> Features:
        return replace(features, embedding=features.embedding[self.indices])
