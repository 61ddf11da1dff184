"""Augmented lesion patches."""

import numpy as np

from mammo_export.data.store import Lesion, without_crops
from mammo_export.networks.feeding import Feeding
from mammo_export.training.augment import log_uniform, vary_appearance
from mammo_infer.geometry import Box
from mammo_infer.preprocess.patches import FLIPS, PatchSpec, cut_square

# Crops repeat the lesions of the whole images with less context, so they are drawn less often.
_CROP_WEIGHT = 0.25


def augmented_patch(lesion: Lesion, spec: PatchSpec, rng: np.random.Generator) -> np.ndarray:
    view = lesion.image.view()
    window = spec.window(view, lesion.box)
    side = window.side * log_uniform(rng, 0.75, 1.1 if lesion.image.is_crop else 1.3)
    x, y = np.array(window.centre) + rng.uniform(-0.12, 0.12, 2) * lesion.box.side
    patch = cut_square(view.pixels, Box.around(x, y, side, side), spec.size, rng.uniform(-180, 180))
    return spec.finish(vary_appearance(patch[:, ::-1] if rng.random() < 0.5 else patch, rng))


def flipped_patch(lesion: Lesion, spec: PatchSpec, rng: np.random.Generator) -> np.ndarray:
    """The patch that the runtime cuts, mirrored and turned by right angles."""
    patch = np.rot90(spec.patch(lesion.image.view(), lesion.box), int(rng.integers(4)))
    return patch[:, ::-1] if rng.random() < 0.5 else patch


class LesionSampler:
    def __init__(self, lesions: list[Lesion], spec: PatchSpec, feeding: Feeding) -> None:
        self.lesions, self.spec = lesions, spec
        self._patch = flipped_patch if feeding.augment == "flips" else augmented_patch
        weights = np.array([_CROP_WEIGHT if lesion.image.is_crop else 1.0 for lesion in lesions])
        self.epoch = len(without_crops(lesions)) * (FLIPS if feeding.augment == "flips" else 1)
        self._chances = weights / weights.sum()

    def draw(self, rng: np.random.Generator, count: int) -> tuple[list[Lesion], np.ndarray]:
        drawn = [self.lesions[index] for index in rng.choice(len(self.lesions), count, p=self._chances)]
        return drawn, np.stack([self._patch(lesion, self.spec, rng) for lesion in drawn])[..., None]
