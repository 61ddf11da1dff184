"""Train the finder: on patches, where masses are common, and last on whole breasts, as it will be used."""

from functools import partial
from pathlib import Path
from typing import Any

from mammo_export.data.roles import HELD_OUT
from mammo_export.data.soft_maps import load_soft_maps
from mammo_export.data.store import StoredImage, load_images, load_whole_images
from mammo_export.data.views import ViewSettings, calibration_images
from mammo_export.evaluation.finders import finder_figures
from mammo_export.networks.backbones import download_weights
from mammo_export.networks.dense import TRUNKS
from mammo_export.networks.devices import training_devices
from mammo_export.networks.finder import build_finder, finder_shape, load_finder, of_any_size, save_finder
from mammo_export.networks.framework import keras, start_afresh
from mammo_export.networks.running import as_network
from mammo_export.networks.weights import inherit
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import TRUNK_SHARE, Workload, training_seconds
from mammo_export.stages.finder_helpers import with_helpers
from mammo_export.training.finder_settings import FinderSettings
from mammo_export.training.finders import FINDERS, kind_of_finder
from mammo_export.training.targets import SIDE_COLUMNS
from mammo_export.workspace.contents import REPORT_FILE, FinderShape, FloatFinder, SoftMaps, Views
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import stage_modality
from mammo_export.workspace.progress import progress
from mammo_infer.domain.modality import Modality
from mammo_infer.modalities import modality_named
from mammo_infer.parts.dense_finder import DenseFinder
from mammo_infer.parts.outline_finder import OutlineFinder

_SETTLED_COST = 0.45  # of a step in which every layer and statistic learns


class TrainFinder(Stage[FinderSettings]):
    """Trains the finder. With a `start`, it trains that one further, on the same canvas.

    A dense finder's `teachers` and `time_share` add the stages that give its `start`, `shape` and `soft_maps`.
    """

    kind, makes, revision = "train-finder", FloatFinder, 1
    trains = True

    def run(
        self,
        out: Path,
        views: Views,
        start: FloatFinder | None = None,
        shape: FinderShape | None = None,
        soft_maps: SoftMaps | None = None,
    ) -> None:
        settings = self.settings
        images = load_whole_images(views, settings.patients)
        if not any(image.lesions for image in images):
            raise DataError("the finder needs whole mammograms with boxes; for crops alone, use the 'lesion' recipe")
        if load_images(views, [HELD_OUT]):  # with folds, the last finder trains on everyone
            calibration_images(views)
        built = finder_shape(source) if (source := shape or start) else self._new_shape(stage_modality(views))
        canvas = built["height"], built["width"]
        start_afresh(settings.seed)
        with training_devices():
            model = build_finder(settings.pretrained and not start, **of_any_size(built))
            if start and shape:
                inherit(model, load_finder(start))
            elif start:
                model.set_weights(load_finder(start).get_weights())
            taught = partial(load_soft_maps, soft_maps) if soft_maps else None
            FINDERS[kind_of_finder(built)].train(model, images, canvas, settings, out, taught)
        save_finder(model, built, out)
        if "dense" in built:
            figures = _measured(model, canvas, load_whole_images(views, [HELD_OUT]))
            write_json(out / REPORT_FILE, {"finder": built["dense"]["trunk"], "held_out": figures})

    def _new_shape(self, modality: Modality) -> dict[str, Any]:
        settings = self.settings
        dense = {"dense": {"trunk": settings.backbone, "descriptors": len(SIDE_COLUMNS)}} if settings.dense else {}
        return {"height": settings.height, "width": settings.width} | (
            {"outlines": True} if _outlines(modality) else dense
        )

    def expand(self, recipe: Recipe) -> Recipe:
        return with_helpers(recipe, self) if self.settings.dense and not _finds_outlines(recipe) else recipe

    def download(self) -> None:
        if self.settings.dense and self.settings.pretrained and "start" not in self.inputs:
            download_weights(self.settings.backbone)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        settings = self.settings
        pixels = settings.height * settings.width if _finds_outlines(recipe) else settings.patch**2
        cost = TRUNK_SHARE * pixels / 128**2
        if settings.dense:
            pace = settings.settling + (1 - settings.settling) * _SETTLED_COST if settings.pretrained else 1
            cost *= TRUNKS[settings.backbone].cost * settings.time_share * pace * (1 + 2 * settings.steadying)
        return training_seconds(settings.epochs * work.trained_images, cost)


def _finds_outlines(recipe: Recipe) -> bool:
    viewing = recipe.settings_of(ViewSettings) or ViewSettings()
    return _outlines(modality_named(viewing.modality))


def _outlines(modality: Modality) -> bool:
    return modality.finder_kind == OutlineFinder.kind


def _measured(model: keras.Model, canvas: tuple[int, int], images: list[StoredImage]) -> dict[str, object]:
    finder = DenseFinder(as_network(model, compiled=False), *canvas)
    return finder_figures(images, (finder.survey(image.view()) for image in progress(images, "measuring")))
