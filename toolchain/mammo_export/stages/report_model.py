"""The page that `quantize` writes: a model from elsewhere in float, against its int8 form."""

from pathlib import Path

from mammo_export.data.roles import HELD_OUT
from mammo_export.data.store import evenly, load_lesions, without_crops
from mammo_export.evaluation.int8_report import int8_figures, int8_page
from mammo_export.outside.model import load_fed_model, load_models
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.workspace.contents import (
    ACCELERATORS,
    LAYERS_FILE,
    PUBLISH,
    REPORT_FILE,
    BundlePart,
    ConvertedModel,
    DraftBundle,
    FedModel,
    Measurements,
    Views,
)
from mammo_export.workspace.files import read_json, write_json
from mammo_export.workspace.parts import read_part
from mammo_export.workspace.settings import StageSettings
from mammo_infer.analysis.model import Model

_MAX_CASES = 1000


class ReportModel(Stage[StageSettings]):
    """Compares that model in float and in int8 on held-out patients, and publishes `quantization.html`."""

    kind, makes, revision = "report-model", Measurements, 1

    def run(
        self, out: Path, views: Views, converted: ConvertedModel, model: FedModel, int8: BundlePart, bundle: DraftBundle
    ) -> None:
        part, loaded = read_part(int8), Model.load(bundle)
        forms = {
            "float": next(load_models(converted)).content,
            "int8": part.read("tflite"),
            "integer": (int8 / ACCELERATORS / part.files["tflite"]).read_bytes(),
        }
        lesions = evenly(without_crops(load_lesions(views, [HELD_OUT])), _MAX_CASES)
        results = {"model": vars(loaded.name)} | read_json(model / REPORT_FILE) | read_json(int8 / LAYERS_FILE)
        results |= int8_figures(loaded.masses, load_fed_model(model), forms, lesions)
        (out / PUBLISH).mkdir(exist_ok=True)
        write_json(out / PUBLISH / "quantization.json", results)
        (out / PUBLISH / "quantization.html").write_text(int8_page(results), "utf-8", "backslashreplace")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.examining_held_out(6)
