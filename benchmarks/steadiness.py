"""How far the answer moves on a copy whose pixels differ a little: python -m benchmarks.steadiness IMAGE..."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from mammo_export.templates.tables import table
from mammo_infer.analysis.model import Model
from mammo_infer.images.levels import stretch
from mammo_infer.images.read import read_image

_COPIES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Padded": lambda pixels: np.pad(pixels, 100),
    "Mirrored": np.fliplr,
    "Shifted by a pixel": lambda pixels: np.pad(pixels, (1, 0), "edge")[:-1, :-1],
    "Less a row and a column": lambda pixels: pixels[1:, 1:],
    "Rounded to 7 bits": lambda pixels: pixels >> 9,
    "Enlarged by half": lambda pixels: cv2.resize(pixels, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC),
}


def main(paths: list[str]) -> None:
    model, changes = Model.load(), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            pixels, original = stretch(read_image(Path(path)).pixels), model.predict(path).probability
            for name, alter in _COPIES.items():
                cv2.imwrite(copy := f"{folder}/copy.pgm", alter(pixels))
                changes[name].append(abs((model.predict(copy).probability or 0) - (original or 0)))
    rows = [(name, *(f"{value:.3f}" for value in np.percentile(each, [50, 95, 100]))) for name, each in changes.items()]
    print(table([f"Copy of {len(paths)} images", "Median change", "95th percentile", "Largest"], rows))


if __name__ == "__main__":
    main(sys.argv[1:])
