"""The feature source: an int8 network that looks at one lesion and its descriptors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammo_infer.bundle import Part
from mammo_infer.descriptors import Descriptors
from mammo_infer.engines import EngineChoice, Network
from mammo_infer.geometry import Box
from mammo_infer.one_hot import OneHot
from mammo_infer.preprocess.patches import PatchSpec, flips
from mammo_infer.preprocess.view import View


@dataclass(frozen=True)
class Features:
    logit: float
    embedding: np.ndarray
    size: float
    descriptors: Descriptors
    normal: float | None = None  # with three classes, the logit of normal against benign


@dataclass(frozen=True)
class LesionNetwork:
    network: Network
    spec: PatchSpec
    encode: Callable[[Descriptors], Sequence[float]] = Descriptors.encode

    @classmethod
    def load(cls, part: Part, engine: EngineChoice) -> "LesionNetwork":
        return cls(engine.load(part), PatchSpec(**part.spec["patch"]))

    @classmethod
    def load_one_hot(cls, part: Part, engine: EngineChoice) -> "LesionNetwork":
        return replace(cls.load(part, engine), encode=OneHot(**part.spec["one_hot"]))

    def features(self, view: View, lesion: Box, descriptors: Descriptors) -> Features:
        patches = flips(self.spec.patch(view, lesion))
        encoded = np.tile(np.array(self.encode(descriptors), np.float32), (len(patches), 1))
        outputs = self.network(patch=patches, descriptors=encoded)
        logit, embedding = float(outputs["logit"].mean()), outputs["embedding"].mean(axis=0)
        normal = float(outputs["normal"].mean()) if "normal" in outputs else None
        return Features(logit, embedding, view.relative_size(lesion), descriptors, normal)
