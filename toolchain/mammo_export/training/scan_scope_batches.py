"""Examples of each kind of picture that an ultrasound bundle's scope check tells apart."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammo_export.data.store import Lesion, StoredImage
from mammo_export.training import decoys
from mammo_export.training.augment import log_uniform, vary_appearance
from mammo_export.training.negatives import RealNegatives
from mammo_export.training.scanners import vary_scanner, with_marks
from mammo_export.training.screens import on_a_scanner
from mammo_infer.domain.geometry import Box
from mammo_infer.images.levels import shrink, stretch
from mammo_infer.parts.scope import ScanScopeCheck, thumbnail
from mammo_infer.preprocess.view import ViewSpec

_SIDE = 208
_SHARES = {"ultrasound": 0.47, "split-screen": 0.1, "other": 0.43}
_REAL_SHARE = 0.5  # of the others
_DECOYS = (*(decoy for decoy in decoys.DECOYS if decoy is not decoys.ultrasound), *[decoys.mammogram] * 4)


@dataclass(frozen=True)
class ScanScopeSampler:
    scans: list[StoredImage]
    lesions: list[Lesion]
    view: ViewSpec
    size: int
    negatives: RealNegatives

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        kinds = rng.choice(len(ScanScopeCheck.kinds), count, p=[_SHARES[kind] for kind in ScanScopeCheck.kinds])
        makers = self._breast, self._split_screen, self._other
        pictures = (makers[kind](rng).astype(np.float32) for kind in kinds)
        return np.stack([thumbnail(self.view.view(stretch(each)), self.size) for each in pictures])[..., None], kinds

    def _breast(self, rng: np.random.Generator) -> np.ndarray:
        if self.lesions and rng.random() < 0.15:
            lesion = self.lesions[rng.integers(len(self.lesions))]
            view, (width, height) = lesion.image.view(), np.multiply(lesion.box[2:], log_uniform(rng, 1, 2.5))
            window = Box.around(
                *lesion.box.centre, *([max(width, height)] * 2 if rng.random() < 0.5 else (width, height))
            )
            x, y, width, height = map(int, window.intersection(view.frame).rounded())
            if min(width, height) >= 16:
                return _varied(view.pixels[y : y + height, x : x + width].astype(np.float32), rng, cut=0)
        picture = self._scan(rng)
        if rng.random() < 0.12:  # a linear probe that steers its outer beams shows a trapezoid
            (rows, columns), lean = np.indices(picture.shape), rng.uniform(0.05, 0.3)
            picture *= np.abs(columns - picture.shape[1] / 2) < picture.shape[1] / 2 - lean * (len(picture) - rows)
        return on_a_scanner(picture, rng) if rng.random() < 0.15 else picture

    def _scan(self, rng: np.random.Generator) -> np.ndarray:
        return _varied(shrink(self.scans[rng.integers(len(self.scans))].view().pixels, _SIDE).astype(np.float32), rng)

    def _split_screen(self, rng: np.random.Generator) -> np.ndarray:
        left, right = (cv2.resize(self._scan(rng), (_SIDE // 2, 3 * _SIDE // 4)) for _ in range(2))
        return np.hstack([left, np.zeros((len(left), rng.choice([0, 1, 2, 4, 10]))), right])

    def _other(self, rng: np.random.Generator) -> np.ndarray:
        if self.negatives.sources and rng.random() < _REAL_SHARE:
            picture = _varied(self.negatives.draw(rng), rng, cut=0.5)
        elif (choice := rng.random()) < 0.08:  # on its side
            picture = np.rot90(self._scan(rng), int(rng.choice([1, 3])))
        elif choice < 0.4:
            picture = _varied(decoys.as_a_sector(self._scan(rng), rng), rng, cut=0.2)
        else:
            tissue = decoys.fractal((_SIDE, int(_SIDE * log_uniform(rng, 0.65, 1.5))), rng)
            picture = _DECOYS[rng.integers(len(_DECOYS))](tissue, rng).astype(np.float32)
            picture = vary_appearance(picture.clip(0, None), rng)
        return on_a_scanner(picture, rng) if rng.random() < 0.15 else picture


def _varied(picture: np.ndarray, rng: np.random.Generator, cut: float = 1) -> np.ndarray:
    """Every class goes through this, so that neither gain nor marks tell them apart. Bare screen stays black."""
    height, width = picture.shape
    shares = cut * rng.uniform(0, (0.15, 0.4, 0.3, 0.3)) * (rng.random(4) < 0.5)
    top, bottom, left, right = (shares * (height, height, width, width)).astype(int)
    picture = picture[top : height - bottom, left : width - right][:, :: rng.choice([1, -1])]
    varied = vary_scanner(picture, rng)
    varied = with_marks((varied - varied.min()) * (picture > picture.min()), rng).clip(0, None)
    return varied / max(varied.max(), 1e-6)
