"""Train the finder: on patches, where masses are common, and last on whole breasts, as it will be used."""

from pathlib import Path

from mammo_export.data.roles import HELD_OUT
from mammo_export.data.store import load_images, load_whole_images
from mammo_export.data.views import ViewSettings, calibration_images
from mammo_export.networks.devices import training_devices
from mammo_export.networks.finder import build_finder, save_finder
from mammo_export.networks.framework import start_afresh
from mammo_export.networks.weights import load_weights
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import TRUNK_SHARE, Workload, training_seconds
from mammo_export.training.finders import FINDERS, FinderSettings
from mammo_export.workspace.contents import FloatFinder, Views
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import read_json
from mammo_export.workspace.parts import stage_modality
from mammo_infer.modalities import modality_named


class TrainFinder(Stage[FinderSettings]):
    """Trains the finder. With a `start`, it trains that one further, on the same canvas."""

    kind, makes, revision = "train-finder", FloatFinder, 1
    trains = True

    def run(self, out: Path, views: Views, start: FloatFinder | None = None) -> None:
        settings = self.settings
        images = load_whole_images(views, settings.patients)
        if not any(image.lesions for image in images):
            raise DataError("the finder needs whole mammograms with boxes; for crops alone, use the 'lesion' recipe")
        if load_images(views, [HELD_OUT]):  # with folds, the last finder trains on everyone
            calibration_images(views)
        shape = read_json(start / "network.json") if start else {"height": settings.height, "width": settings.width}
        canvas, kind = (shape["height"], shape["width"]), FINDERS[stage_modality(views).finder_kind]
        start_afresh(settings.seed)
        with training_devices():
            model = build_finder(settings.pretrained and not start, outlines=kind.outlines)
            if start:
                load_weights(model, start / "finder.npz")
            kind.train(model, images, canvas, settings, out)
        save_finder(model, shape | ({"outlines": True} if kind.outlines else {}), out)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        settings, viewing = self.settings, recipe.settings_of(ViewSettings) or ViewSettings()
        on_canvases = FINDERS[modality_named(viewing.modality).finder_kind].outlines
        pixels = settings.height * settings.width if on_canvases else settings.patch**2
        return training_seconds(settings.epochs * work.trained_images, TRUNK_SHARE * pixels / 128**2)
