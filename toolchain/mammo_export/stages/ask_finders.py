"""Store the mean of several dense finders' maps, for a small one to be distilled from."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from mammo_export.data.roles import FIT, HELD_OUT, VALIDATION
from mammo_export.data.soft_maps import save_soft_maps
from mammo_export.data.store import load_whole_images
from mammo_export.evaluation.finders import finder_figures
from mammo_export.networks.dense import DESCRIPTORS
from mammo_export.networks.finder import finder_shape, load_finder
from mammo_export.networks.running import as_network
from mammo_export.networks.settled import folded
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import TRUNK_SHARE, Workload, training_seconds
from mammo_export.training.finder_settings import FinderSettings
from mammo_export.workspace.contents import REPORT_FILE, SoftMaps, Views
from mammo_export.workspace.errors import RecipeError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.progress import progress
from mammo_export.workspace.settings import StageSettings
from mammo_infer.parts.dense_finder import DenseFinder


class AskFinders(Stage[StageSettings]):
    """Stores the mean of its other inputs' maps for each training image. They are dense finders on one canvas."""

    kind, makes, revision = "ask-finders", SoftMaps, 1

    def run(self, out: Path, views: Views, **teachers: Path) -> None:
        networks = [as_network(folded(load_finder(folder))) for folder in teachers.values()]

        def together(**inputs: np.ndarray) -> dict[str, np.ndarray]:
            answers = [network(**inputs) for network in networks]
            return {name: np.mean([each[name] for each in answers], axis=0) for name in answers[0]}

        shape = finder_shape(next(iter(teachers.values())))
        ensemble = DenseFinder(together, shape["height"], shape["width"])
        for image in progress(load_whole_images(views, [FIT, VALIDATION]), "asking the teachers"):
            chances = {name: expit(each[0]) for name, each in ensemble.survey(image.view()).maps.items()}
            traits = [chances[name] * chances["heat"] for name in ("malignancy", DESCRIPTORS)]
            save_soft_maps(out, image, np.dstack([chances["heat"], chances["cancer"], *traits]))
        held_out = load_whole_images(views, [HELD_OUT])
        figures = finder_figures(held_out, (ensemble.survey(image.view()) for image in progress(held_out, "measuring")))
        write_json(out / REPORT_FILE, {"ensemble": len(networks), "held_out": figures})

    def check(self, recipe: Recipe) -> None:
        teachers = [recipe[source].settings for role, source in self.inputs.items() if role != "views"]
        if not teachers or not all(isinstance(each, FinderSettings) and each.dense for each in teachers):
            raise RecipeError("its inputs are `views`, and one or more dense finders")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        settings = recipe.settings_of(FinderSettings) or FinderSettings()
        cost = 0.3 * TRUNK_SHARE * settings.height * settings.width / 128**2
        return training_seconds((len(self.inputs) - 1) * work.images, cost)
