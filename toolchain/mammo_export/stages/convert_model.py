"""Convert a model from elsewhere to float TFLite, first of all, so that one which can't be fails early."""

from pathlib import Path

from mammo_export.outside.conversion import as_tflite
from mammo_export.outside.files import blaming
from mammo_export.outside.model import load_models, store_models
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import BUILDING, Workload
from mammo_export.workspace.contents import ConvertedModel, OutsideModels
from mammo_export.workspace.settings import StageSettings


class ConvertModel(Stage[StageSettings]):
    """Converts the model that `quantize` was given to float TFLite, and checks that it still answers the same."""

    kind, makes, revision = "convert-model", ConvertedModel, 1

    def run(self, out: Path, models: OutsideModels) -> None:
        model = next(load_models(models))
        with blaming(model.name):
            store_models([as_tflite(model)], out)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return 2 * BUILDING
