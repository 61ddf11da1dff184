"""Quantization-aware training of the finder, with its own float self as the teacher, then export."""

from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.data.roles import FIT, VALIDATION
from mammo_export.data.store import load_whole_images
from mammo_export.int8.convert import export_network
from mammo_export.int8.qat import quantization_aware
from mammo_export.networks.finder import load_finder
from mammo_export.networks.framework import start_afresh, tf
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import TRUNK_SHARE, Workload, training_seconds
from mammo_export.training.finders import FINDERS
from mammo_export.training.loop import Batch, TrainingSettings, train
from mammo_export.workspace.contents import BundlePart, FloatFinder, Views
from mammo_export.workspace.parts import stage_modality, write_part


class Settings(TrainingSettings):
    images: int = Field(16, ge=1)
    """How many images the int8 ranges start from."""


class QuantizeFinder(Stage[Settings]):
    """Trains the finder to give its own float answers in int8, and exports it."""

    kind, makes, revision = "quantize-finder", BundlePart, 1

    def run(self, out: Path, views: Views, finder: FloatFinder) -> None:
        settings = self.settings
        start_afresh(settings.seed)
        exact = load_finder(finder)
        _, height, width, _ = exact.input_shape
        images, kind = load_whole_images(views, [FIT, VALIDATION]), stage_modality(views).finder_kind

        def draw(rng: np.random.Generator, count: int) -> Batch:
            # Augmented, so that the ranges also hold the higher contrast of digital images.
            return (FINDERS[kind].canvases(images, (height, width), rng, count),)

        [sample] = draw(np.random.default_rng(settings.seed), settings.images)
        aware = quantization_aware(exact, [sample])

        def loss(canvases: tf.Tensor) -> tf.Tensor:
            wanted, got = exact(canvases, training=False), aware(canvases, training=True)
            errors = {name: (got[name] - tf.stop_gradient(wanted[name])) ** 2 for name in wanted}
            # The few cells that may become marks count for most, and only their boxes are read.
            weight = 50 * tf.stop_gradient(tf.sigmoid(wanted["heat"])) ** 2
            return sum(tf.reduce_mean((weight + float(name == "heat")) * each) for name, each in errors.items())

        train([aware], loss, lambda rng, _step: draw(rng, settings.batch), settings.steps(len(images)), settings, out)
        outputs = ["heat"] if FINDERS[kind].outlines else ["heat", "boxes"]
        files = export_network(aware, outputs, [{"canvas": canvas[None]} for canvas in sample], out, "finder")
        write_part(out, "finder", {"kind": kind, "height": height, "width": width, "files": files})

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return training_seconds(self.settings.epochs * work.trained_images, 2 * TRUNK_SHARE * 11)
