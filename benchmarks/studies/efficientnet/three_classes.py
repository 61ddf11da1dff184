"""Cut a manifest's masses into crops, with one of normal tissue from each image, for the paper's three classes.

"Normal" only means that no box of the manifest is near. Each such crop is as large as a mass's in the same image.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from mammo_export.data.cases import Case, read_cases, write_manifest
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import View
from mammo_infer.images.read import read_image
from mammo_infer.preprocess.patches import cut_square
from mammo_infer.preprocess.view import ViewSpec

SIZE, CONTEXT, TRIES = 128, 1.8, 50


def clear_window(view: View, masses: list[Box], rng: np.random.Generator) -> Box | None:
    tissue, side = np.argwhere(view.breast.mask), masses[0].side
    for y, x in tissue[rng.integers(len(tissue), size=TRIES)]:
        window = Box.around(x, y, side, side)
        is_inside = cut_square(view.breast.mask, window, 16).min() > 0.5
        if is_inside and not any(window.intersection(mass).area for mass in masses):
            return window
    return None


def main(source: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    by_image: dict[str, list[Case]] = defaultdict(list)
    for case in read_cases([source]):
        by_image[case.image].append(case)
    rng, crops = np.random.default_rng(0), list[Case]()
    middle = Box.around(SIZE / 2, SIZE / 2, SIZE / CONTEXT, SIZE / CONTEXT).rounded()
    for image, cases in by_image.items():
        view = ViewSpec(1024, [{"step": "border"}]).view(read_image(Path(image)).pixels)
        boxes = [view.mapping.to_copy(case.box) for case in cases if case.box]
        windows = [Box.around(*box.centre, CONTEXT * box.side, CONTEXT * box.side) for box in boxes]
        normal = replace(cases[0], label="normal"), clear_window(view, windows, rng)
        for case, window in [*zip(cases, windows, strict=True), normal]:
            if window:
                file = out / f"{len(crops)}.png"
                cv2.imwrite(str(file), cut_square(view.pixels, window, SIZE).astype(np.uint16))
                crops.append(replace(case, image=str(file.resolve()), box=middle, descriptors=NO_DESCRIPTORS))
    write_manifest(out / "crops.csv", crops)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
