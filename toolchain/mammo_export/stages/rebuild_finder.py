"""The base's finder as a float network that can be trained further."""

import shutil
from pathlib import Path

import numpy as np

from mammo_export.bundles.base import FLOAT_FINDER
from mammo_export.data.roles import FIT
from mammo_export.data.store import load_whole_images
from mammo_export.int8.unfold import check_agreement, load_folded_weights
from mammo_export.networks.finder import build_finder, save_finder
from mammo_export.networks.framework import keras, start_afresh
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import BUILDING, Workload
from mammo_export.training.finders import FINDERS
from mammo_export.workspace.contents import Base, FloatFinder, Views
from mammo_export.workspace.errors import DataError, RecipeError
from mammo_export.workspace.parts import load_stage_part, read_part
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import StageSettings
from mammo_infer.parts.outline_finder import OutlineFinder

_SAMPLE = 32


class RebuildFinder(Stage[StageSettings]):
    """Makes the base's finder trainable: from its run's float weights, or else from its int8 ones."""

    kind, makes, revision = "rebuild-finder", FloatFinder, 1

    def run(self, out: Path, base: Base, views: Views) -> None:
        if not (base / "finder").is_dir():
            raise RecipeError("the bundle to start from has no finder; use the 'lesion' recipe with it")
        if not (images := load_whole_images(views, [FIT])):
            raise DataError("the finder needs whole mammograms with boxes; for crops alone, use the 'lesion' recipe")
        if (base / FLOAT_FINDER).is_dir():
            for name in ("finder.npz", "network.json"):
                shutil.copyfile(base / FLOAT_FINDER / name, out / name)
            return

        start_afresh(self.settings.seed)
        exported = load_stage_part(base / "finder")
        part = read_part(base / "finder")
        canvases = FINDERS[part.kind].canvases(
            images, (exported.height, exported.width), np.random.default_rng(self.settings.seed), _SAMPLE
        )
        shape = {"height": exported.height, "width": exported.width, "outlines": part.kind == OutlineFinder.kind}
        model = build_finder(
            False, **(shape := shape | ({"dense": part.spec["layout"]} if "layout" in part.spec else {}))
        )
        exported_part = keras.Model(model.input, {name: model.output[name] for name in FINDERS[part.kind].outputs})
        load_folded_weights(exported_part, part.read("tflite"), [canvases])
        rebuilt, wanted = model(canvases[:4]), [exported.network(canvas=each[None]) for each in canvases[:4]]
        correlation = min(
            check_agreement(rebuilt[name], np.array([each[name] for each in wanted]))
            for name in wanted[0].keys() - {"boxes"}
        )
        say(f"  rebuilt from int8; its heat maps correlate {correlation} with the bundle's")
        save_finder(model, shape, out)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return BUILDING
