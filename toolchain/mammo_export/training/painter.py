"""A GAN's generator, as a classifier's training uses it."""

from pathlib import Path

import numpy as np

from mammo_export.networks.framework import keras, tf
from mammo_export.networks.gan import brief, build_generator
from mammo_export.networks.weights import load_weights
from mammo_export.workspace.files import read_json
from mammo_infer.preprocess.patches import z_score


class Painter:
    def __init__(self, generator: keras.Model) -> None:
        self._paint = tf.function(lambda real, classes, noise: generator([brief(real, classes), noise]))

    @classmethod
    def load(cls, folder: Path) -> "Painter":
        generator = build_generator(**read_json(folder / "generator.json"))
        load_weights(generator, folder / "generator.npz")
        return cls(generator)

    def paint(self, patches: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A new patch for each, of the same class."""
        painted = self._paint(patches, classes, rng.standard_normal(patches.shape, np.float32)).numpy()
        return np.stack([z_score(patch) for patch in painted])
