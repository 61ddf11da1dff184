"""Boxes on tissue that holds no mass, from which a classifier or a head learns what is no lesion."""

from collections.abc import Iterator

import numpy as np

from mammo_export.data.store import StoredImage
from mammo_infer.domain.geometry import Box

_TRIES = 20


def plain_boxes(images: list[StoredImage], per_image: float, rng: np.random.Generator) -> Iterator[tuple[int, Box]]:
    """Each with its image's number. They take their sizes from the masses, so that size tells nothing."""
    whole = [number for number, image in enumerate(images) if image.fully_boxed and not image.is_crop]
    sizes = [mass.box[2:] for number in whole for mass in images[number].masses]
    for number in sorted(np.resize(rng.permutation(whole), round(per_image * len(whole))).tolist()) if sizes else ():
        image = images[number]
        tissue = 8 * np.argwhere(image.view().breast.mask[::8, ::8])[:, ::-1]
        for x, y in rng.permutation(tissue)[:_TRIES].tolist():
            box = Box.around(x, y, *sizes[rng.integers(len(sizes))])
            if not any(box.intersection(lesion.box).area for lesion in image.lesions):
                yield number, box
                break
