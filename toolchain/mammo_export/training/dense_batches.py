"""Augmented canvases, or patches of them, with all that a dense finder should predict."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from mammo_export.data.store import StoredImage
from mammo_export.training.augment import log_uniform, vary_appearance
from mammo_export.training.finder_batches import bumps, moved_boxes, placement
from mammo_export.training.targets import SIDE_COLUMNS, side_targets
from mammo_infer.domain.geometry import Box
from mammo_infer.preprocess.canvas import STRIDE, anchored_canvas, tissue_shares
from mammo_infer.preprocess.patches import INPUT_LIMIT

_KEPT_CANVASES = 2500
# How a near copy differs: by a shift in canvas pixels, and by noise.
_MAX_SHIFT, _NOISE = 2.0, 0.015


class DenseExample(NamedTuple):
    pixels: np.ndarray
    tissue: np.ndarray  # each cell's share in the image's score
    heat: np.ndarray
    cancer: np.ndarray
    geometry: np.ndarray
    share: np.ndarray  # each cell's weight in its mass, which sums to 1 over the mass
    traits: np.ndarray  # of the cell's mass: whether it is malignant, and then its descriptors, with -1 for unknown
    malignant: np.ndarray  # the image
    taught: np.ndarray  # the teachers' chances of a mass and of a cancer


class _Canvas(NamedTuple):
    pixels: np.ndarray
    tissue: np.ndarray
    boxes: list[Box]
    traits: np.ndarray


class DenseSampler:
    """`taught` gives the teachers' chances for an image, cell by cell."""

    def __init__(
        self,
        images: list[StoredImage],
        shape: tuple[int, int],
        taught: Callable[[StoredImage], np.ndarray] | None = None,
    ) -> None:
        self._images, self._taught = images, taught
        self.shape, self.epoch, self.is_taught = shape, len(images), taught is not None
        self._canvas = lru_cache(_KEPT_CANVASES)(self._make_canvas)

    def _make_canvas(self, number: int) -> _Canvas:
        image = self._images[number]
        view, masses = image.view(), image.masses
        pixels, mapping = anchored_canvas(view, *self.shape)
        tissue = tissue_shares(view, mapping, *(side // STRIDE for side in self.shape))
        traits = np.full((len(masses) + 1, 1 + len(SIDE_COLUMNS)), -1, np.float32)  # the last row is for no mass
        if masses:
            traits[:-1] = np.column_stack([[mass.malignant for mass in masses], side_targets(masses)])
        return _Canvas(pixels.astype(np.float16), tissue, [mapping.to_copy(mass.box) for mass in masses], traits)

    def draw(self, rng: np.random.Generator, count: int, patch: int | None, twice: bool = False) -> DenseExample:
        """Square patches at any angle or, with `patch` None, whole canvases. `twice` adds a near copy of each."""
        examples = [self._example(int(number), patch, rng) for number in rng.integers(len(self._images), size=count)]
        batch = DenseExample(*(np.array(arrays, np.float32) for arrays in zip(*examples, strict=True)))
        if twice:
            copies = [_near_copy(each[..., 0], rng)[..., None] for each in batch.pixels]
            return batch._replace(pixels=np.concatenate([batch.pixels, copies], axis=-1).astype(np.float32))
        return batch

    def _example(self, number: int, patch: int | None, rng: np.random.Generator) -> DenseExample:
        canvas, image = self._canvas(number), self._images[number]
        height, width = (patch, patch) if patch else self.shape

        def some_tissue() -> tuple[float, float]:
            cells = np.argwhere(canvas.tissue >= canvas.tissue.max())
            row, column = (cells[rng.integers(len(cells))] + 0.5) * STRIDE
            return column, row

        matrix = placement(rng, canvas.boxes, some_tissue, self.shape, patch)
        source = canvas.pixels.astype(np.float32)
        pixels = cv2.warpAffine(source, _for_centres(matrix), (width, height), borderValue=float(source.min()))
        pixels = vary_appearance(pixels, rng) * log_uniform(rng, 0.75, 1.4) + rng.uniform(-0.4, 0.4)

        def moved(cells: np.ndarray) -> np.ndarray:
            by_cell = _for_centres(matrix / (1, 1, STRIDE))
            return cv2.warpAffine(cells, by_cell, (width // STRIDE, height // STRIDE))

        heats, geometry, nearest = bumps(moved_boxes(canvas.boxes, matrix), height, width)
        heat = heats.max(axis=0)
        return DenseExample(
            pixels=pixels.clip(-INPUT_LIMIT, INPUT_LIMIT)[..., None],
            tissue=moved(canvas.tissue),
            heat=heat,
            cancer=(heats * (canvas.traits[:, 0, None, None] > 0)).max(axis=0),
            geometry=geometry,
            share=heat**2 / np.maximum((heats**2).sum(axis=(1, 2)), 1)[nearest],
            traits=canvas.traits[nearest],
            malignant=np.array(image.malignant),
            taught=moved(self._taught(image)) if self._taught else np.zeros((*heat.shape, 1)),
        )


def _for_centres(matrix: np.ndarray) -> np.ndarray:
    """OpenCV counts from a pixel's centre, and boxes from its corner."""
    return np.column_stack([matrix[:, :2], matrix @ (0.5, 0.5, 1) - 0.5])


def _near_copy(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shift = np.column_stack([np.eye(2), rng.uniform(-_MAX_SHIFT, _MAX_SHIFT, 2)])
    shifted = cv2.warpAffine(pixels, shift, pixels.shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(shifted + _NOISE * rng.standard_normal(pixels.shape, np.float32))
