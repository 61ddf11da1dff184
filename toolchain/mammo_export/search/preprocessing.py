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
from mammo_export.data.split import FIT, VALIDATION
from mammo_export.data.store import evenly, labels_of, load_lesions, without_crops
from mammo_export.data.views import runnable_steps
from mammo_export.errors import DataError, RecipeError
from mammo_export.export.parts import load_stage_part
from mammo_export.files import read_json, write_json
from mammo_export.networks.backbones import build_backbone, known_backbone
from mammo_export.networks.feeding import Feeding
from mammo_export.networks.framework import start_afresh
from mammo_export.stage import REPORT_FILE, StageSettings, Views, progress, say
from mammo_export.training.scoring import flip_features
from mammo_infer.preprocess.patches import PatchSpec
from mammo_infer.preprocess.steps import Step

_FEEDING_FILE = "feeding.json"
_MAX_PROBED = 2000


class Settings(Feeding, StageSettings):
    size: int = Field(128, ge=32)
    context: float = Field(1.8, ge=1)
    stretch: bool | None = None
    steps: Annotated[list[Step], AfterValidator(partial(runnable_steps, bits=8))] | None = None  # before those two
    # An empty list leaves the step out.
    nlm: list[PositiveFloat] = [2, 4, 8]
    clahe: list[PositiveFloat] = [1, 2, 4]
    backbone: Annotated[str, AfterValidator(known_backbone)] = "mobilenet_v2"
    pretrained: bool = True


def run(settings: Settings, out: Path, views: Views) -> None:
    if settings.branches in ("descriptors", "both") and not any(
        each.descriptors for each in load_lesions(views, [FIT])
    ):
        raise DataError(f"the recipe has branches = '{settings.branches}', but no training row has a descriptor")
    options = [
        [{"step": "nlm", "strength": strength} for strength in settings.nlm],
        [{"step": "clahe", "clip": clip, "tiles": 2} for clip in settings.clahe],
    ]
    upright = load_stage_part(views).modality == "ultrasound"
    if upright and settings.augment == "digital":
        raise RecipeError("augment = 'digital' is for mammograms; ultrasound has its own changes by default")
    specs = [
        PatchSpec(settings.size, settings.context, [*(settings.steps or []), *steps], bool(settings.stretch), upright)
        for steps in product(*filter(None, options))
    ]
    best = specs[0]
    if len(specs) > 1:
        scores = _probe(settings, specs, views)
        best = specs[int(np.argmax(scores))]
        trials = [{"steps": spec.steps, "auc": score} for spec, score in zip(specs, scores, strict=True)]
        write_json(out / REPORT_FILE, {"trials": trials})
    write_json(out / "patch.json", best.to_dict())
    if feeding := settings.model_dump(include=set(Feeding.model_fields), exclude_none=True):
        write_json(out / _FEEDING_FILE, feeding)
    say(f"  chose {best.steps}")


def read_choice(folder: Path) -> tuple[PatchSpec, Feeding]:
    feeding = read_json(folder / _FEEDING_FILE) if (folder / _FEEDING_FILE).exists() else {}
    return PatchSpec(**read_json(folder / "patch.json")), Feeding(**feeding)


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
