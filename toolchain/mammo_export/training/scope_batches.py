"""Examples of each kind of picture that the scope check tells apart."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammo_export.data.store import Lesion, StoredImage
from mammo_export.training.augment import log_uniform, vary_appearance
from mammo_export.training.decoys import DECOYS, as_a_sector, clouds, scribble
from mammo_export.training.negatives import RealNegatives
from mammo_export.training.screens import in_a_viewer, on_a_scanner
from mammo_export.workspace.errors import DataError
from mammo_infer.domain.geometry import Box
from mammo_infer.images.levels import shrink, stretch
from mammo_infer.parts.scope import SCREENSHOT, SIDEWAYS, UPSIDE_DOWN, FramingCheck, thumbnail
from mammo_infer.preprocess.patches import cut_square
from mammo_infer.preprocess.view import ViewSpec

_SIDE = 224
_SHARES = {
    "mammogram": 0.29,
    "negative": 0.06,
    "crop": 0.15,
    "other": 0.28,
    SIDEWAYS: 0.05,
    UPSIDE_DOWN: 0.07,
    SCREENSHOT: 0.1,
}
_REAL_SHARE = 0.35  # of the others


@dataclass(frozen=True)
class ScopeSampler:
    mammograms: list[StoredImage]
    lesions: list[Lesion]
    view: ViewSpec
    size: int
    negatives: RealNegatives

    def __post_init__(self) -> None:
        if not any(image.masses for image in self.mammograms):
            raise DataError(
                "the scope check needs whole mammograms with boxes; for crops alone, use the 'lesion' recipe"
            )

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        kinds = rng.choice(len(FramingCheck.kinds), count, p=[_SHARES[kind] for kind in FramingCheck.kinds])
        pictures = (self._picture(FramingCheck.kinds[kind], rng).astype(np.float32) for kind in kinds)
        # Through the runtime's own trimming and border removal, as a user's file would go.
        thumbnails = [thumbnail(self.view.view(stretch(picture)), self.size) for picture in pictures]
        return np.stack(thumbnails)[..., None], kinds

    def _picture(self, kind: str, rng: np.random.Generator) -> np.ndarray:
        if kind == "crop":
            return vary_appearance(self._crop(rng), rng)
        if kind == "other":
            return self._other(rng)
        if kind == SCREENSHOT:
            return in_a_viewer([self._mammogram(rng) for _ in range(2)], rng)
        picture = _framed(self._mammogram(rng), rng)
        if kind == "negative":
            return -np.rot90(picture, int(rng.choice(4, p=[0.85, 0.05, 0.05, 0.05])))
        return (
            np.rot90(picture, int(rng.choice([1, 3])))
            if kind == SIDEWAYS
            else picture[:: -1 if kind == UPSIDE_DOWN else 1]
        )

    def _mammogram(self, rng: np.random.Generator) -> np.ndarray:
        view = self.mammograms[rng.integers(len(self.mammograms))].view()
        step = max(max(view.pixels.shape) // (2 * _SIDE), 1)
        picture = shrink(np.ascontiguousarray(view.pixels[::step, ::step]), _SIDE) / np.float32(65535)
        if rng.random() < 0.5:
            mask = cv2.resize(np.asarray(view.breast.mask), picture.shape[::-1], interpolation=cv2.INTER_NEAREST)
            picture = _as_if_digital(picture, mask.astype(np.float32), rng, (2, 20))
            picture = _with_a_dense_mass(picture, rng) if rng.random() < 0.3 else picture
        else:
            picture = vary_appearance(picture, rng)
        height, width = picture.shape
        top, bottom, left, right = (
            rng.uniform(0, 0.15, 4) * (rng.random(4) < 0.4) * (height, height, width, width)
        ).astype(int)
        picture = picture[top : height - bottom, left : width - right]
        return picture[:, :: rng.choice([1, -1])]

    def _crop(self, rng: np.random.Generator) -> np.ndarray:
        lesion = self.lesions[rng.integers(len(self.lesions))]
        view = lesion.image.view()
        if lesion.image.is_crop and rng.random() < 0.5:
            return np.rot90(shrink(np.array(view.pixels), _SIDE).astype(np.float32), int(rng.integers(4)))
        side = lesion.box.side * log_uniform(rng, 1, 1.4 if lesion.image.is_crop else 3.5)
        x, y = lesion.box.centre + rng.uniform(-0.2, 0.2, 2) * side
        window, angle = Box.around(x, y, side, side), rng.uniform(-180, 180)
        crop = cut_square(view.pixels, window, 128, angle)
        if not lesion.image.is_crop and rng.random() < 0.4:
            crop = _as_if_digital(crop, cut_square(view.breast.mask, window, 128, angle).round(), rng, (8, 40))
        return shrink(crop, int(log_uniform(rng, 24, 128))) if rng.random() < 0.3 else crop

    def _other(self, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < 0.06:  # several views on one sheet
            views = [cv2.resize(self._mammogram(rng).astype(np.float32), (112, 160)) for _ in range(4)]
            return np.block([views[:2], views[2:]][: rng.integers(1, 3)])
        if self.negatives.sources and rng.random() < _REAL_SHARE:
            picture = self.negatives.draw(rng)[:, :: rng.choice([1, -1])]
        else:
            shape = _SIDE, int(_SIDE * log_uniform(rng, 0.65, 1.5))
            tissue = cv2.resize(stretch(self._crop(rng)), shape) / np.float32(65535)
            picture = DECOYS[rng.integers(len(DECOYS))](tissue, rng).astype(np.float32)
        picture = vary_appearance(picture.clip(0, None), rng)
        picture -= picture.min()
        if rng.random() < 0.15:
            picture = as_a_sector(picture, rng)
        return (
            on_a_scanner(picture, rng)
            if (choice := rng.random()) < 0.2
            else _framed(picture, rng)
            if choice < 0.4
            else picture
        )


def _as_if_digital(film: np.ndarray, mask: np.ndarray, rng: np.random.Generator, radii: tuple[int, int]) -> np.ndarray:
    """Level the breast's thickness, boost its detail, and cut it from a clean background along a bright skin line."""
    radius = log_uniform(rng, *radii)
    thickness = cv2.GaussianBlur(film * mask, (0, 0), radius) / np.maximum(cv2.GaussianBlur(mask, (0, 0), radius), 1e-3)
    picture = film - rng.uniform(0.3, 0.95) * thickness
    low, high = np.percentile(
        picture[mask > 0] if mask.any() else picture, [rng.uniform(0, 25), 100 - log_uniform(rng, 0.01, 2)]
    )
    picture = ((picture - low) / max(high - low, 1e-6)).clip(0, 1) ** log_uniform(rng, 0.8, 2.5)
    floor, soft = rng.uniform(0, 0.6) ** 2, cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.4, 1.2))
    skin = rng.uniform(0, 2) * soft * (1 - soft) * rng.integers(2)
    return ((floor + (1 - floor) * picture) * soft + skin).astype(np.float32)


def _with_a_dense_mass(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Digital units show a large cancer far brighter than film does, and it must not get an image refused."""
    tissue = np.argwhere(picture >= picture.mean())
    row, column = tissue[rng.integers(len(tissue))]
    disc = cv2.circle(np.zeros_like(picture), (int(column), int(row)), int(log_uniform(rng, 4, 28)), 1, cv2.FILLED)
    ragged = cv2.GaussianBlur(disc, (0, 0), 4) * (0.6 + clouds(picture.shape, rng, 30, 20)) > 0.5
    mass = cv2.GaussianBlur(ragged.astype(np.float32), (0, 0), rng.uniform(0.5, 3))
    return (picture + rng.uniform(0.3, 1) * mass).clip(0, rng.uniform(1, 1.5))


def _framed(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What surrounds a picture in the wild: uneven padding, labels, and the bright edges of a film."""
    low, high = float(picture.min()), float(picture.max())
    margins = (rng.uniform(0, (0.15, 0.15, 0.7, 0.7)) * (rng.random(4) < 0.25) * picture.shape[1]).astype(int)
    if (spare := 1.15 * len(picture) - picture.shape[1]) < margins[2:].sum():  # any wider is a viewer's screen
        margins[2:] = margins[2:] * max(spare, 0) / max(margins[2:].sum(), 1)
    picture = np.pad(np.ascontiguousarray(picture, np.float32), margins.reshape(2, 2), constant_values=low)
    height, width = picture.shape
    if rng.random() < 0.2:  # JPEG's ripple, which keeps padding from being trimmed
        picture += np.float32((high - low) * 0.004) * rng.random(picture.shape, np.float32)
    if rng.random() < 0.4:
        return picture
    if rng.random() < 0.5:
        picture += np.float32((high - low) * rng.uniform(0, 0.1)) * clouds(picture.shape, rng, *rng.integers(2, 40, 2))
    for _ in range(rng.choice([0, 0, 1, 2, 6])):
        at = int(rng.uniform(0, 0.9) * width), int(rng.choice([0.1, 0.9]) * height + rng.normal(0, 10))
        scribble(picture, rng, at, int(rng.integers(2, 10)), log_uniform(rng, 0.2, 0.6), high)
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        edge = np.rot90(picture, int(rng.integers(4)))
        start = rng.integers(len(edge)) * rng.integers(2)
        edge[start : start + int(log_uniform(rng, 15, 300)), : int(log_uniform(rng, 1, 25))] = low + (
            high - low
        ) * rng.uniform(0.4, 1)
    return picture
