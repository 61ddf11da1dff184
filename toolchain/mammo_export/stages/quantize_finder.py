"""Quantize the finder, with its own float self as the teacher, and export it."""

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from mammo_export.data.roles import FIT, VALIDATION
from mammo_export.data.store import load_whole_images
from mammo_export.int8.export import Int8Settings, quantize
from mammo_export.int8.own_networks import finder_job
from mammo_export.networks.finder import finder_shape, load_finder
from mammo_export.networks.framework import start_afresh
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import TRUNK_SHARE, Workload, training_seconds
from mammo_export.training.finders import FINDERS, kind_of_finder
from mammo_export.workspace.contents import BundlePart, FloatFinder, Views
from mammo_export.workspace.parts import write_part


class Settings(Int8Settings):
    images: int = Field(16, ge=1)
    """The int8 ranges are chosen on four times this many varied canvases."""


class QuantizeFinder(Stage[Settings]):
    """Quantizes the finder, trains it to give its own float answers, and exports it."""

    kind, makes, revision = "quantize-finder", BundlePart, 2

    def run(self, out: Path, views: Views, finder: FloatFinder) -> None:
        start_afresh(self.settings.seed)
        exact, shape = load_finder(finder), finder_shape(finder)
        kind = kind_of_finder(shape)
        job = replace(
            finder_job(exact, FINDERS[kind], load_whole_images(views, [FIT, VALIDATION])),
            samples=4 * self.settings.images,
        )
        files = quantize(job, self.settings, out).write(out, "finder")
        layout = {"layout": shape["dense"]} if "dense" in shape else {}  # to build it again
        canvas = {side: shape[side] for side in ("height", "width")}
        write_part(out, "finder", {"kind": kind, **canvas, **layout, "files": files})

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        canvases = 4 * self.settings.images + self.settings.epochs * work.trained_images
        return training_seconds(canvases, 2 * TRUNK_SHARE * 11)
