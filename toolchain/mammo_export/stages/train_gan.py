"""Train a GAN on the fit patients' patches. What it paints is for training a classifier, and for nothing else."""

from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from mammo_export.data.roles import FIT
from mammo_export.data.store import load_lesions
from mammo_export.networks.devices import training_devices
from mammo_export.networks.framework import start_afresh, tf
from mammo_export.networks.gan import MULTIPLE, brief, build_critic, build_generator, sketch
from mammo_export.networks.weights import save_weights
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload, training_seconds
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, TrainingSettings, train
from mammo_export.training.painter import Painter
from mammo_export.training.preprocessing import read_choice
from mammo_export.training.targets import lesion_targets
from mammo_export.workspace.contents import PUBLISH, GanGenerator, Preprocessing, Views
from mammo_export.workspace.errors import RecipeError
from mammo_export.workspace.files import write_json

_SHOWN = 8


class Settings(TrainingSettings):
    batch: int = Field(16, ge=2)
    """Examples in each step."""
    weight_decay: float = Field(0, ge=0)
    """Decoupled weight decay, on kernels only."""
    width: int = Field(16, ge=2, le=256)
    """The first filters of the generator and of the critic."""


class TrainGan(Stage[Settings]):
    """Trains a GAN that paints patches, for a classifier to take as its `generator`. It publishes `generated.png`."""

    kind, makes, revision = "train-gan", GanGenerator, 1
    trains = True

    def run(self, out: Path, views: Views, preprocessing: Preprocessing) -> None:
        settings = self.settings
        start_afresh(settings.seed)
        patch, input_settings = read_choice(preprocessing)
        if patch.size % MULTIPLE:
            raise RecipeError(f"the GAN needs a patch `size` that is a multiple of {MULTIPLE}")
        sampler = LesionSampler(load_lesions(views, [FIT]), patch, input_settings)

        def draw(rng: np.random.Generator, count: int) -> Batch:
            lesions, patches = sampler.draw(rng, count)
            return patches, lesion_targets(lesions, input_settings, rng)[0]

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
                [generator, critic],
                losses,
                draw_batch,
                settings.steps(sampler.epoch),
                settings,
                out,
                rates,
                momentum=0.5,
            )
        save_weights(generator, out / "generator.npz")
        write_json(out / "generator.json", {"size": patch.size, "width": settings.width})

        rng = np.random.default_rng(settings.seed)
        patches, classes = draw(rng, 16 * _SHOWN)
        _publish_sheet(out, Painter(generator).paint(patches, classes, rng), classes)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        size = recipe[self.inputs["preprocessing"]].settings.size
        return training_seconds(self.settings.epochs * work.fit_lesions, (size / 128 * self.settings.width / 16) ** 2)


def _publish_sheet(out: Path, patches: np.ndarray, classes: np.ndarray) -> None:
    """A row for each class: benign, any normal, and malignant."""
    rows = [
        np.hstack(list(np.resize(patches[(classes == each).all(axis=1)], (_SHOWN, *patches.shape[1:]))))
        for each in np.unique(classes, axis=0)
    ]
    (out / PUBLISH).mkdir(exist_ok=True)
    sheet = (127.5 + 50 * np.vstack(rows)).clip(0, 255).astype(np.uint8)
    (out / PUBLISH / "generated.png").write_bytes(cv2.imencode(".png", sheet)[1].tobytes())
