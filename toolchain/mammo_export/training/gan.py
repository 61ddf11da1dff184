"""Train a GAN on the fit patients' patches. What it paints is for training a classifier, and for nothing else."""

from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from mammo_export.data.split import FIT
from mammo_export.data.store import load_lesions
from mammo_export.errors import RecipeError
from mammo_export.files import read_json, write_json
from mammo_export.networks.devices import training_devices
from mammo_export.networks.framework import keras, start_afresh, tf
from mammo_export.networks.gan import MULTIPLE, brief, build_critic, build_generator, sketch
from mammo_export.networks.weights import load_weights, save_weights
from mammo_export.search.preprocessing import read_choice
from mammo_export.stage import PUBLISH, Preprocessing, Views
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, TrainingSettings, train
from mammo_export.training.targets import lesion_targets
from mammo_infer.preprocess.patches import z_score

_SHOWN = 8


class Settings(TrainingSettings):
    batch: int = Field(16, ge=2)
    weight_decay: float = Field(0, ge=0)
    width: int = Field(16, ge=2, le=256)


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


def run(settings: Settings, out: Path, views: Views, preprocessing: Preprocessing) -> None:
    start_afresh(settings.seed)
    patch, feeding = read_choice(preprocessing)
    if patch.size % MULTIPLE:
        raise RecipeError(f"the GAN needs a patch `size` that is a multiple of {MULTIPLE}")
    sampler = LesionSampler(load_lesions(views, [FIT]), patch, feeding)

    def draw(rng: np.random.Generator, count: int) -> Batch:
        lesions, patches = sampler.draw(rng, count)
        return patches, lesion_targets(lesions, feeding, rng)[0]

    def draw_batch(rng: np.random.Generator, _step: int) -> Batch:
        patches, classes = draw(rng, settings.batch)
        return patches, classes, rng.standard_normal(patches.shape, np.float32)

    with training_devices():
        generator, critic = build_generator(patch.size, settings.width), build_critic(patch.size, settings.width)

        def losses(real: tf.Tensor, classes: tf.Tensor, noise: tf.Tensor) -> list[tf.Tensor]:
            """Least squares (Mao et al. 2017), which stays steady on few images."""
            told = brief(real, classes)
            painted = generator([told, noise])
            of_real, of_painted = critic([real, told]), critic([painted, told])
            strayed = tf.reduce_mean(tf.abs(sketch(painted) - told[..., :1]))
            return [
                tf.reduce_mean((of_painted - 1) ** 2) + strayed,
                tf.reduce_mean((of_real - 1) ** 2 + of_painted**2),
            ]

        rates = [settings.learning_rate] * 2
        train(
            [generator, critic], losses, draw_batch, settings.steps(sampler.epoch), settings, out, rates, momentum=0.5
        )
    save_weights(generator, out / "generator.npz")
    write_json(out / "generator.json", {"size": patch.size, "width": settings.width})

    rng = np.random.default_rng(settings.seed)
    patches, classes = draw(rng, 16 * _SHOWN)
    _publish_sheet(out, Painter(generator).paint(patches, classes, rng), classes)


def _publish_sheet(out: Path, patches: np.ndarray, classes: np.ndarray) -> None:
    """A row for each class: benign, any normal, and malignant."""
    rows = [
        np.hstack(list(np.resize(patches[(classes == each).all(axis=1)], (_SHOWN, *patches.shape[1:]))))
        for each in np.unique(classes, axis=0)
    ]
    (out / PUBLISH).mkdir(exist_ok=True)
    sheet = (127.5 + 50 * np.vstack(rows)).clip(0, 255).astype(np.uint8)
    (out / PUBLISH / "generated.png").write_bytes(cv2.imencode(".png", sheet)[1].tobytes())
