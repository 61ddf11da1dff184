"""Augmented lesion patches."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from msgspec import structs

from mammo_export.data.store import Lesion, without_crops
from mammo_export.networks.input_settings import InputSettings
from mammo_export.training.augment import as_if_digital, log_uniform, vary_appearance
from mammo_export.training.scanners import vary_scanner, with_marks
from mammo_infer.domain.geometry import Box
from mammo_infer.preprocess.patches import PatchSpec, cut_square, square_matrix, z_score

# Crops repeat the lesions of the whole images with less context, so they are drawn less often.
_CROP_WEIGHT = 0.25
# Units differ in how much they denoise, and NLM is most of the work in a patch.
_DENOISED_SHARE = 0.1
_CACHE_BYTES = 200_000_000
# The grey-wolf paper's thirty copies: 23 angles, two scales, noise, two gammas, and two that are only flipped.
_CHANGES = [*(("angle", angle) for angle in range(-55, 56, 5)), ("scale", 0.85), ("scale", 1.15), ("noise", 0.5)]
_CHANGES += [("gamma", 0.2), ("gamma", 1.5), ("angle", 0), ("angle", 0)]


class Patch(NamedTuple):
    """`matrix` takes a pixel of the view, as (x, y, 1), to where it lies in `pixels`."""

    pixels: np.ndarray
    matrix: np.ndarray

    def then(self, pixels: np.ndarray, matrix: "np.ndarray | list[list[int]]") -> "Patch":
        return Patch(pixels, matrix @ np.vstack([self.matrix, (0, 0, 1)]))

    def mirrored(self) -> "Patch":
        return self.then(self.pixels[:, ::-1], [[-1, 0, len(self.pixels) - 1], [0, 1, 0]])

    def turned(self, quarters: int) -> "Patch":
        once = self.then(np.rot90(self.pixels), [[0, 1, 0], [-1, 0, len(self.pixels) - 1]])
        return once.turned(quarters - 1) if quarters else self

    def place(self, mass: Box | None) -> list[float]:
        """Whether a mass is known, and what the locator should say of it."""
        if mass is None:
            return [0, 0, 0, 0]
        size, centre = len(self.pixels), self.matrix @ (*np.subtract(mass.centre, 0.5), 1)
        scale = abs(np.linalg.det(self.matrix[:, :2])) ** 0.5
        return [1, *((centre + 0.5) / size - 0.5), scale * mass.side / 2 / size]


class LesionSampler:
    def __init__(self, lesions: list[Lesion], spec: PatchSpec, input_settings: InputSettings) -> None:
        self.lesions, self.spec = lesions, spec
        varied = self._varied_scan if spec.upright else self._varied
        named = {"varied": varied, "flips": self._flipped, "one-change": self._changed, "digital": self._digital}
        self._patch = named[input_settings.augment]
        self._noisy_spec = structs.replace(spec, steps=[step for step in spec.steps if step["step"] != "nlm"])
        weights = np.array([_CROP_WEIGHT if lesion.image.is_crop else 1.0 for lesion in lesions])
        if input_settings.balance:
            counts = Counter(lesion.label for lesion in lesions)
            weights /= [counts[lesion.label] for lesion in lesions]
        self.epoch = len(without_crops(lesions)) * (len(spec.flips) if input_settings.augment == "flips" else 1)
        self._chances = weights / weights.sum()
        self._plain = lru_cache(_CACHE_BYTES // (4 * spec.size**2))(self._as_the_runtime_cuts_it)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[list[Lesion], np.ndarray]:
        return self.draw_with_places(rng, count)[:2]

    def draw_with_places(self, rng: np.random.Generator, count: int) -> tuple[list[Lesion], np.ndarray, np.ndarray]:
        numbers = rng.choice(len(self.lesions), count, p=self._chances).tolist()
        drawn, patches = [self.lesions[number] for number in numbers], [self._patch(number, rng) for number in numbers]
        places = [patch.place(lesion.image.main_mass) for lesion, patch in zip(drawn, patches, strict=True)]
        return drawn, np.stack([patch.pixels for patch in patches])[..., None], np.array(places, np.float32)

    def _as_the_runtime_cuts_it(self, number: int) -> Patch:
        box, view = self.lesions[number].box, self.lesions[number].image.view()
        return Patch(self.spec.patch(view, box), square_matrix(self.spec.window(view, box), self.spec.size))

    def _varied(self, number: int, rng: np.random.Generator) -> Patch:
        patch = self._moved(self.lesions[number], rng)
        return patch._replace(pixels=self.spec.finish(vary_appearance(patch.pixels, rng)))

    def _digital(self, number: int, rng: np.random.Generator) -> Patch:
        patch = self._moved(self.lesions[number], rng)
        spec = self.spec if rng.random() < _DENOISED_SHARE else self._noisy_spec
        return patch._replace(pixels=spec.finish(vary_appearance(as_if_digital(patch.pixels, rng), rng)))

    def _varied_scan(self, number: int, rng: np.random.Generator) -> Patch:
        lesion = self.lesions[number]
        patch, mass = self._moved(lesion, rng), lesion.image.main_mass if lesion.marked else lesion.box
        around = mass and Box.around(*patch.matrix @ (*mass.centre, 1), *np.abs(patch.matrix.diagonal()) * mass[2:])
        return patch._replace(pixels=self.spec.finish(with_marks(vary_scanner(patch.pixels, rng), rng, around)))

    def _moved(self, lesion: Lesion, rng: np.random.Generator) -> Patch:
        """At another scale, place and angle. A scan only tilts, and is squeezed as a probe would."""
        spec, view = self.spec, lesion.image.view()
        window = spec.window(view, lesion.box)
        scale = log_uniform(rng, 0.75, 1.1 if lesion.image.is_crop and not spec.upright else 1.3)
        x, y = np.array(window.centre) + rng.uniform(-0.12, 0.12, 2) * lesion.box.side
        widening, turn = (log_uniform(rng, 0.88, 1.14), 15) if spec.upright else (1, 180)
        window = Box.around(x, y, window.width * scale * widening, window.height * scale)
        cut = window, spec.size, rng.uniform(-turn, turn)
        patch = Patch(cut_square(view.pixels, *cut), square_matrix(*cut))
        return patch.mirrored() if rng.random() < 0.5 else patch

    def _flipped(self, number: int, rng: np.random.Generator) -> Patch:
        patch = self._plain(number).turned(0 if self.spec.upright else int(rng.integers(4)))
        return patch.mirrored() if rng.random() < 0.5 else patch

    def _changed(self, number: int, rng: np.random.Generator) -> Patch:
        """Flipped as well, since the runtime averages the flips."""
        patch = self._plain(number).turned(0 if self.spec.upright else 2 * int(rng.integers(2)))
        patch = patch.mirrored() if rng.random() < 0.5 else patch
        (change, amount), pixels = _CHANGES[rng.integers(len(_CHANGES))], np.ascontiguousarray(patch.pixels)
        if change == "noise":
            return patch._replace(pixels=z_score(pixels + amount * rng.standard_normal(pixels.shape, np.float32)))
        if change == "gamma":
            return patch._replace(pixels=z_score((pixels - pixels.min()) ** amount))
        middle = (len(pixels) - 1) / 2
        matrix = cv2.getRotationMatrix2D((middle, middle), *((amount, 1) if change == "angle" else (0, amount)))
        return patch.then(cv2.warpAffine(pixels, matrix, pixels.shape, borderMode=cv2.BORDER_REPLICATE), matrix)
