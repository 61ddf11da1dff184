"""A feature source with no network: 104 measures of the lesion's patch."""

from dataclasses import dataclass

import numpy as np

from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import View
from mammo_infer.engines import EngineChoice
from mammo_infer.parts.classifier import Features, FeatureSettings
from mammo_infer.parts.measures.outline import segment, shape
from mammo_infer.parts.measures.texture import DIRECTIONS, histogram, texture
from mammo_infer.parts.part import Part
from mammo_infer.preprocess.patches import PatchSpec, cut_square


@dataclass(frozen=True)
class LesionMeasures:
    spec: PatchSpec

    reads_originals = False

    @classmethod
    def load(cls, part: Part, _engine: EngineChoice) -> "LesionMeasures":
        return cls(part.settings(FeatureSettings).patch)

    def measures(self, view: View, lesion: Box) -> dict[str, float]:
        window, size = self.spec.window(view, lesion), self.spec.size
        pixels, scale = self.spec.levels(cut_square(view.pixels, window, size)), window.side / size
        mask = segment(pixels, Box.around(size / 2, size / 2, lesion.width / scale, lesion.height / scale))
        return {
            **{
                f"{name} at {angle}": value
                for name, values in texture(pixels).items()
                for angle, value in zip(DIRECTIONS, values, strict=True)
            },
            **{f"histogram {name}": value for name, value in histogram(pixels).items()},
            **shape(mask, scale),
        }

    def features(self, view: View, lesion: Box, descriptors: Descriptors) -> Features:
        """It has no opinion of its own, so it needs a head."""
        values = np.fromiter(self.measures(view, lesion).values(), float)
        return Features(0.0, values, view.relative_size(lesion), descriptors)
