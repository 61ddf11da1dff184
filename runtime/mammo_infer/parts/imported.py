"""A feature source for a network that was trained elsewhere, on pixels that went through none of our preprocessing."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta, Struct

from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import View
from mammo_infer.engines import EngineChoice, Network
from mammo_infer.images.levels import shrink, white_level
from mammo_infer.parts.classifier import Features
from mammo_infer.parts.index import Size
from mammo_infer.parts.part import Part
from mammo_infer.preprocess.patches import PatchSpec, cut_square

PIXELS, SCORES = "pixels", "scores"
_Positive = Annotated[float, Meta(gt=0)]


class Feeding(Struct, frozen=True, forbid_unknown_fields=True):
    """It gets `(pixel - mean) / std`, with pixels from 0 to 1, and an entry of each for each of its channels.

    It sees a square `context` times the lesion's long side. With no `context`, and of a crop, it sees all of the image.
    """

    height: Size
    width: Size
    channels_first: bool
    mean: tuple[float, ...]
    std: tuple[_Positive, ...]
    context: _Positive | None

    def picture(self, view: View, lesion: Box) -> np.ndarray:
        """From 0 to 1."""
        assert view.original
        pixels, side = view.original.image.pixels, max(self.height, self.width)
        if self.context and not view.is_crop_of(lesion):
            box = view.original.mapping.to_source(lesion)
            length = min(self.context * box.side, max(pixels.shape))
            part = cut_square(pixels, Box.around(*box.centre, length, length), side)
        else:
            part = shrink(pixels, 4 * side).astype(np.float32)
        method = cv2.INTER_AREA if part.size > self.height * self.width else cv2.INTER_LINEAR
        return cv2.resize(part, (self.width, self.height), interpolation=method) / np.float32(white_level(pixels))

    def batch(self, pictures: np.ndarray) -> np.ndarray:
        values = (pictures[..., None] - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)
        return np.moveaxis(values, -1, 1) if self.channels_first else values


class ImportedSettings(Struct):
    feeding: Feeding
    malignant: Annotated[int, Meta(ge=0)] = 0  # which of its scores
    rivals: bool = True  # they share one softmax, and don't have a sigmoid each


@dataclass(frozen=True)
class ImportedNetwork:
    network: Network
    feeding: Feeding
    malignant: int
    rivals: bool

    kind = "imported-network"
    reads_originals = True

    @classmethod
    def load(cls, part: Part, engine: EngineChoice) -> "ImportedNetwork":
        settings = part.settings(ImportedSettings)
        return cls(part.network(engine), settings.feeding, settings.malignant, settings.rivals)

    @property
    def spec(self) -> PatchSpec:
        context = self.feeding.context
        return PatchSpec(max(self.feeding.height, self.feeding.width), context or 1, [], stretch=not context)

    def features(self, view: View, lesion: Box, descriptors: Descriptors) -> Features:
        logit = self.logit(self.feeding.picture(view, lesion))
        return Features(logit, np.zeros(0, np.float32), view.relative_size(lesion), descriptors)

    def logit(self, picture: np.ndarray) -> float:
        scores = self.network(**{PIXELS: self.feeding.batch(picture[None])})[SCORES].ravel()
        others = np.delete(scores, self.malignant)
        return float(scores[self.malignant] - (np.logaddexp.reduce(others) if others.size and self.rivals else 0))
