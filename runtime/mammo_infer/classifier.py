"""The feature source: an int8 network that looks at one lesion and its descriptors."""

from dataclasses import dataclass

import numpy as np

from mammo_infer.bundle import Part
from mammo_infer.descriptors import Descriptors
from mammo_infer.engines import EngineChoice, Network
from mammo_infer.geometry import Box
from mammo_infer.preprocess.patches import PatchSpec, flips
from mammo_infer.preprocess.view import View


@dataclass(frozen=True)
class Features:
    logit: float
    embedding: np.ndarray
    size: float
    descriptors: Descriptors


@dataclass(frozen=True)
class LesionNetwork:
    network: Network
    spec: PatchSpec

    @classmethod
    def load(cls, part: Part, engine: EngineChoice) -> "LesionNetwork":
        return cls(engine.load(part), PatchSpec(**part.spec["patch"]))

    def features(self, view: View, lesion: Box, descriptors: Descriptors) -> Features:
        patches = flips(self.spec.patch(view, lesion))
        encoded = np.tile(np.array(descriptors.encode(), np.float32), (len(patches), 1))
        outputs = self.network(patch=patches, descriptors=encoded)
        logit, embedding = float(outputs["logit"].mean()), outputs["embedding"].mean(axis=0)
        return Features(logit, embedding, view.relative_size(lesion), descriptors)
