"""A model from elsewhere as a job for the quantizer."""

import numpy as np

from mammo_export.data.store import Lesion
from mammo_export.int8.graph import Graph
from mammo_export.int8.job import Job
from mammo_export.int8.simulation import Samples
from mammo_export.training.augment import log_uniform
from mammo_infer.domain.geometry import Box
from mammo_infer.parts.imported import PIXELS, Feeding

_EPOCH = 500


def imported_job(tflite: bytes, feeding: Feeding, lesions: list[Lesion]) -> Job:
    def varied(lesion: Lesion, rng: np.random.Generator) -> np.ndarray:
        """Enough that a few patients give many samples, and that the ranges hold a brighter or a darker image."""
        box = lesion.box
        if not lesion.image.is_crop:
            centre = np.array(box.centre) + rng.uniform(-0.1, 0.1, 2) * box.side
            box = Box.around(*centre, *np.multiply(box[2:], log_uniform(rng, 0.85, 1.15)))
        return feeding.picture(lesion.image.view(), box)[:, :: rng.choice([1, -1])] ** log_uniform(rng, 0.8, 1.25)

    def draw(rng: np.random.Generator, count: int) -> Samples:
        chosen = np.resize(rng.permutation(len(lesions)), count)
        return {PIXELS: feeding.batch(np.array([varied(lesions[index], rng) for index in chosen], np.float32))}

    return Job(Graph(tflite), draw, epoch=min(len(lesions), _EPOCH))
