"""Choose the strengths of NLM and CLAHE, by how well a linear probe on frozen features does with each pair."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mammo_export.data.folds import patient_folds
from mammo_export.data.roles import FIT, VALIDATION
from mammo_export.data.store import evenly, labels_of, load_lesions, without_crops
from mammo_export.data.views import runnable_steps
from mammo_export.networks.backbones import build_backbone, known_backbone
from mammo_export.networks.framework import start_afresh
from mammo_export.networks.input_settings import InputSettings
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload, training_seconds
from mammo_export.training.preprocessing import INPUT_SETTINGS_FILE, PATCH_FILE
from mammo_export.training.scoring import flip_features
from mammo_export.workspace.contents import REPORT_FILE, Preprocessing, Views
from mammo_export.workspace.errors import DataError, RecipeError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import stage_modality
from mammo_export.workspace.progress import progress, say
from mammo_export.workspace.settings import Added, StageSettings
from mammo_infer.preprocess.patches import PatchSpec
from mammo_infer.preprocess.steps import Step

_MAX_PROBED = 2000


class Settings(InputSettings, StageSettings):
    size: int = Field(128, ge=32)
    """The side of the patch, in pixels."""
    context: float = Field(1.8, ge=1)
    """The side of the window that is cut, as a multiple of the lesion's."""
    stretch: Added[bool] = False
    """Stretch the box into the square patch, and don't keep its proportions."""
    steps: Added[Annotated[list[Step], AfterValidator(partial(runnable_steps, bits=8))]] = []
    """Preprocessing steps that come before NLM and CLAHE."""
    nlm: list[PositiveFloat] = [2, 4, 8]
    """The strengths of denoising to try. An empty list leaves the step out."""
    clahe: list[PositiveFloat] = [1, 2, 4]
    """The limits of local contrast to try. An empty list leaves the step out."""
    backbone: Annotated[str, AfterValidator(known_backbone)] = "mobilenet_v2"
    """The frozen network whose features the probe reads."""
    pretrained: bool = True
    """Give that network its ImageNet weights."""


class ChoosePreprocessing(Stage[Settings]):
    """Sets a classifier's patch and inputs. A linear probe picks among the strengths of NLM and CLAHE."""

    kind, makes, revision = "choose-preprocessing", Preprocessing, 1

    def run(self, out: Path, views: Views) -> None:
        settings = self.settings
        if settings.branches in ("descriptors", "both") and not any(
            each.descriptors for each in load_lesions(views, [FIT])
        ):
            raise DataError(f"the recipe has branches = '{settings.branches}', but no training row has a descriptor")
        options = [
            [{"step": "nlm", "strength": strength} for strength in settings.nlm],
            [{"step": "clahe", "clip": clip, "tiles": 2} for clip in settings.clahe],
        ]
        upright = stage_modality(views).is_upright
        if upright and settings.augment == "digital":
            raise RecipeError("augment = 'digital' is for mammograms; ultrasound has its own changes by default")
        specs = [
            PatchSpec(settings.size, settings.context, [*settings.steps, *steps], settings.stretch, upright)
            for steps in product(*filter(None, options))
        ]
        best = specs[0]
        if len(specs) > 1:
            scores = _probe(settings, specs, views)
            best = specs[int(np.argmax(scores))]
            trials = [{"steps": spec.steps, "auc": score} for spec, score in zip(specs, scores, strict=True)]
            write_json(out / REPORT_FILE, {"trials": trials})
        write_json(out / PATCH_FILE, best.to_dict())
        if input_settings := settings.only(InputSettings).to_dict():
            write_json(out / INPUT_SETTINGS_FILE, input_settings)
        say(f"  chose {best.steps}")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        tries = max(len(self.settings.nlm), 1) * max(len(self.settings.clahe), 1)
        patches = tries * min(work.trained_lesions, _MAX_PROBED)
        return training_seconds(patches, (self.settings.size / 128) ** 2) if tries > 1 else 0


def _probe(settings: Settings, specs: list[PatchSpec], views: Path) -> list[float]:
    # Every development patient takes a turn at validating, since one validation set is too small to tell these apart.
    lesions = evenly(without_crops(load_lesions(views, [FIT, VALIDATION])), _MAX_PROBED)
    labels = labels_of(lesions)
    folds = patient_folds([lesion.image.patient for lesion in lesions], labels, settings.seed)
    start_afresh(settings.seed)
    backbone = build_backbone(settings.backbone, settings.size, settings.pretrained)
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=1e-3, max_iter=500))
    scores = []
    for spec in progress(specs, "trying strengths"):
        features = flip_features(backbone, spec, lesions).mean(axis=1)
        logits = cross_val_predict(probe, features, labels, cv=folds, method="decision_function")
        scores.append(float(roc_auc_score(labels, logits)))
    return scores
