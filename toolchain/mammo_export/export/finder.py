"""Quantization-aware training of the finder, with its own float self as the teacher, then export."""

from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.data.split import FIT, VALIDATION
from mammo_export.data.store import load_mammograms
from mammo_export.export.convert import export_network
from mammo_export.export.parts import write_part
from mammo_export.export.qat import quantization_aware
from mammo_export.networks.framework import start_afresh, tf
from mammo_export.stage import FloatFinder, Views
from mammo_export.training.finder import load_finder
from mammo_export.training.finder_batches import whole_canvases
from mammo_export.training.loop import Batch, TrainingSettings, train


class Settings(TrainingSettings):
    images: int = Field(16, ge=1)  # from which the ranges start


def run(settings: Settings, out: Path, views: Views, finder: FloatFinder) -> None:
    start_afresh(settings.seed)
    exact = load_finder(finder)
    _, height, width, _ = exact.input_shape
    images = load_mammograms(views, [FIT, VALIDATION])

    def draw(rng: np.random.Generator, count: int) -> Batch:
        # Augmented, so that the ranges also hold the higher contrast of digital images.
        return (whole_canvases(images, (height, width), rng, count),)

    [sample] = draw(np.random.default_rng(settings.seed), settings.images)
    aware = quantization_aware(exact, [sample])

    def loss(canvases: tf.Tensor) -> tf.Tensor:
        wanted, got = exact(canvases, training=False), aware(canvases, training=True)
        errors = {name: (got[name] - tf.stop_gradient(wanted[name])) ** 2 for name in wanted}
        # The few cells that may become marks count for most, and only their boxes are read.
        weight = 50 * tf.stop_gradient(tf.sigmoid(wanted["heat"])) ** 2
        return sum(tf.reduce_mean((weight + float(name == "heat")) * each) for name, each in errors.items())

    train([aware], loss, lambda rng, _step: draw(rng, settings.batch), settings.steps(len(images)), settings, out)
    outputs, kind = (["heat"], "outlines") if images[0].is_scan else (["heat", "boxes"], "heat-map")
    files = export_network(aware, outputs, [{"canvas": canvas[None]} for canvas in sample], out, "finder")
    write_part(out, "finder", {"kind": kind, "height": height, "width": width, "files": files})
