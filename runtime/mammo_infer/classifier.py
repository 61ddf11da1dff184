"""The feature source: an int8 network that looks at one lesion and its descriptors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammo_infer.bundle import Part
from mammo_infer.descriptors import Descriptors
from mammo_infer.engines import EngineChoice, Network
from mammo_infer.geometry import Box
from mammo_infer.one_hot import OneHot
from mammo_infer.preprocess.patches import PatchSpec
from mammo_infer.preprocess.view import View


@dataclass(frozen=True)
class Features:
    logit: float
    embedding: np.ndarray
    size: float
    descriptors: Descriptors
    normal: float | None = None  # with three classes, the logit of normal against benign
    location: Box | None = None  # in the view's pixels, from a network that says where the mass lies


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
        patches = self.spec.batch(view, lesion)
        encoded = np.tile(np.array(self.encode(descriptors), np.float32), (len(patches), 1))
        outputs = self.network(patch=patches, descriptors=encoded)
        logit, embedding = float(outputs["logit"].mean()), outputs["embedding"].mean(axis=0)
        normal = float(outputs["normal"].mean()) if "normal" in outputs else None
        location = self._located(outputs["location"], view, lesion) if "location" in outputs else None
        return Features(logit, embedding, view.relative_size(lesion), descriptors, normal, location)

    def _located(self, by_flip: np.ndarray, view: View, lesion: Box) -> Box:
        """From the offset across and down, and the radius, all as shares of the window."""
        window = self.spec.window(view, lesion)
        offset = (by_flip[:, :2] * self.spec.flips).mean(axis=0).clip(-0.5, 0.5) * window[2:]
        side = max(2 * float(by_flip[:, 2].mean()) * window.area**0.5, 1)
        x, y = (window.centre + offset).tolist()
        return Box.around(x, y, side, side)
