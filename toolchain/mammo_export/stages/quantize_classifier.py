"""Quantize the classifier, with its own float self as the teacher, and export it."""

from pathlib import Path

from pydantic import Field

from mammo_export.data.descriptor_sets import always_given
from mammo_export.data.roles import FIT, VALIDATION
from mammo_export.data.store import load_lesions
from mammo_export.int8.export import Int8Settings, quantize
from mammo_export.int8.own_networks import classifier_job
from mammo_export.networks.backbones import BACKBONES
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.framework import start_afresh
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload, training_seconds
from mammo_export.stages.shared import patch_cost
from mammo_export.workspace.contents import BundlePart, FloatClassifier, Views
from mammo_export.workspace.errors import RecipeError
from mammo_export.workspace.parts import write_part
from mammo_export.workspace.settings import Added
from mammo_infer.parts.needs import ALWAYS_DESCRIBED

_CALIBRATING = 300  # takes about as long as training on this many patches


class Settings(Int8Settings):
    clip: Added[float] = Field(0, ge=0, lt=0.1)
    """It has no effect, since each range is chosen by its error. A stored recipe may give it."""


class QuantizeClassifier(Stage[Settings]):
    """Quantizes the classifier, trains it to give its own float answers, and exports it."""

    kind, makes, revision = "quantize-classifier", BundlePart, 2

    def run(self, out: Path, views: Views, student: FloatClassifier) -> None:
        start_afresh(self.settings.seed)
        classifier, training = Classifier.load(student), load_lesions(views, [FIT, VALIDATION])
        input_settings = classifier.fusion.input_settings
        spec = {
            "kind": "network",
            "backbone": classifier.backbone_name,
            "patch": classifier.patch.to_dict(),
            "files": quantize(classifier_job(classifier, training), self.settings, out).write(out, "classifier"),
        }
        if layout := classifier.layout.to_dict():
            spec["layout"] = layout
        if categories := input_settings.one_hot:
            spec |= {"kind": "one-hot-network", "one_hot": categories.model_dump()}
        if input_settings.branches in ALWAYS_DESCRIBED:
            spec["needs"] = always_given([lesion.descriptors for lesion in training if not lesion.normal])
        write_part(out, "features", spec)

    def check(self, recipe: Recipe) -> None:
        backbone = getattr(recipe.origin(self).settings, "backbone", None)
        if backbone and not BACKBONES[backbone].quantizable:
            raise RecipeError(f"{backbone} has no int8 form; make it the teacher of another backbone")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        cost, copies = patch_cost(self, work, recipe)
        return training_seconds(_CALIBRATING + self.settings.epochs * copies * work.trained_lesions, 2 * cost)
