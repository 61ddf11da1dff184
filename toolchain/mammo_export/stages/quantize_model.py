"""Quantize a model from elsewhere, and export it."""

from pathlib import Path

from msgspec import to_builtins

from mammo_export.data.roles import FIT
from mammo_export.data.store import load_lesions
from mammo_export.int8.export import Int8Settings, quantize
from mammo_export.networks.framework import start_afresh
from mammo_export.outside.job import imported_job
from mammo_export.outside.model import load_fed_model, load_models
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload, training_seconds
from mammo_export.workspace.contents import BundlePart, ConvertedModel, FedModel, Views
from mammo_export.workspace.parts import write_part
from mammo_infer.parts.imported import ImportedSettings


class QuantizeModel(Stage[Int8Settings]):
    """Quantizes that model, trains it to give its own float answers, and exports it."""

    kind, makes, revision = "quantize-model", BundlePart, 1

    def run(self, out: Path, views: Views, converted: ConvertedModel, model: FedModel) -> None:
        start_afresh(self.settings.seed)
        as_tflite, feeding = next(load_models(converted)), load_fed_model(model).feeding
        fed = as_tflite.fed(feeding.mean, feeding.std, feeding.context or 0)
        job = imported_job(as_tflite.content, fed.feeding, load_lesions(views, [FIT]))
        files = quantize(job, self.settings, out).write(out, "classifier")
        settings = to_builtins(ImportedSettings(fed.feeding, fed.malignant, fed.rivals))
        write_part(out, "features", {"kind": fed.kind, **settings, "files": files})

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return training_seconds(1000, 4)
