"""Examples of each kind of picture that an ultrasound bundle's scope check tells apart."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammo_export.data.store import Lesion, StoredImage
from mammo_export.training import decoys
from mammo_export.training.augment import log_uniform, vary_appearance
from mammo_export.training.scanners import vary_scanner, with_marks
from mammo_infer.images.levels import shrink, stretch
from mammo_infer.parts.scope import ScanScopeCheck, thumbnail
from mammo_infer.preprocess.view import ViewSpec

_SIDE = 208
_SHARES = {"ultrasound": 0.45, "split-screen": 0.13, "other": 0.42}
_DECOYS = (*(decoy for decoy in decoys.DECOYS if decoy is not decoys.ultrasound), *[decoys.mammogram] * 4)


@dataclass(frozen=True)
class ScanScopeSampler:
    scans: list[StoredImage]
    lesions: list[Lesion]
    view: ViewSpec
    size: int

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        kinds = rng.choice(len(ScanScopeCheck.kinds), count, p=[_SHARES[kind] for kind in ScanScopeCheck.kinds])
        makers = self._scan, self._split_screen, self._other
        pictures = (makers[kind](rng).astype(np.float32) for kind in kinds)
        return np.stack([thumbnail(self.view.view(stretch(each)), self.size) for each in pictures])[..., None], kinds

    def _scan(self, rng: np.random.Generator, may_be_curved: bool = True) -> np.ndarray:
        picture = shrink(self.scans[rng.integers(len(self.scans))].view().pixels, _SIDE).astype(np.float32)
        height, width = picture.shape
        shares = rng.uniform(0, (0.15, 0.4, 0.3, 0.3)) * (rng.random(4) < 0.5)
        top, bottom, left, right = (shares * (height, height, width, width)).astype(int)
        picture = picture[top : height - bottom, left : width - right][:, :: rng.choice([1, -1])]
        picture = with_marks(vary_scanner(picture, rng), rng)
        picture -= picture.min()
        if may_be_curved and rng.random() < 0.2:
            (height, width), reach = picture.shape, log_uniform(rng, 0.15, 2)
            rows, columns = np.indices(picture.shape)
            picture *= (
                np.abs(columns - width / 2)
                < (rows + reach * height) / (reach + rng.uniform(0.5, 1)) / height * width / 2
            )
        return picture / max(picture.max(), 1e-6)

    def _split_screen(self, rng: np.random.Generator) -> np.ndarray:
        left, right = (cv2.resize(self._scan(rng, False), (_SIDE // 2, 3 * _SIDE // 4)) for _ in range(2))
        return np.hstack([left, np.zeros((len(left), rng.choice([0, 1, 2, 4, 10]))), right])

    def _other(self, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < 0.08:  # on its side
            return np.rot90(self._scan(rng), int(rng.choice([1, 3])))
        tissue = decoys.fractal((_SIDE, int(_SIDE * log_uniform(rng, 0.65, 1.5))), rng)
        return vary_appearance(_DECOYS[rng.integers(len(_DECOYS))](tissue, rng).astype(np.float32).clip(0, None), rng)
