"""The feature source: an int8 network that looks at one lesion and its descriptors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import View
from mammo_infer.engines import EngineChoice, Network
from mammo_infer.parts.dense_finder import Surroundings
from mammo_infer.parts.needs import DescriptorNeeds, NeededName
from mammo_infer.parts.one_hot import OneHot
from mammo_infer.parts.part import Part
from mammo_infer.preprocess.patches import PatchSpec


@dataclass(frozen=True)
class Features:
    logit: float
    embedding: np.ndarray
    size: float
    descriptors: Descriptors
    normal: float | None = None  # with three classes, the logit of normal against benign
    location: Box | None = None  # in the view's pixels, from a network that says where the mass lies
    surroundings: Surroundings | None = None  # from a dense finder, on a whole image


class _Categories(Struct, forbid_unknown_fields=True):
    shapes: list[str]
    margins: list[str]


class FeatureSettings(Struct):
    patch: PatchSpec
    one_hot: _Categories | None = None
    needs: tuple[NeededName, ...] | None = None  # None if it learned to answer without descriptors
    # What the toolchain needs to build the network again.
    backbone: str | None = None
    layout: dict[str, Any] = {}


class FeatureSource(Protocol):
    @property
    def spec(self) -> PatchSpec: ...

    @property
    def reads_originals(self) -> bool:
        """And not only the view."""

    def features(self, view: View, lesion: Box, descriptors: Descriptors) -> Features: ...


@dataclass(frozen=True)
class LesionNetwork:
    network: Network
    spec: PatchSpec
    encode: Callable[[Descriptors], Sequence[float]] = Descriptors.encode
    needs: DescriptorNeeds | None = None

    reads_originals = False

    @classmethod
    def load(cls, part: Part, engine: EngineChoice) -> "LesionNetwork":
        settings = part.settings(FeatureSettings)
        coded = settings.one_hot
        encode = OneHot(coded.shapes, coded.margins) if coded else Descriptors.encode
        needs = None if settings.needs is None else DescriptorNeeds(settings.needs)
        return cls(part.network(engine), settings.patch, encode, needs)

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
