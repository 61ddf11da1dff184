"""Search the seven variables of the fusion layers by SSO, over the frozen student's cached features."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.data.split import FIT, VALIDATION
from mammo_export.data.store import load_lesions, without_crops
from mammo_export.files import write_json
from mammo_export.networks.classifier import Classifier, Fusion, FusionShape
from mammo_export.networks.framework import keras
from mammo_export.search.optimizer import search
from mammo_export.search.sso import SimplifiedSwarm
from mammo_export.stage import REPORT_FILE, progress, say
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, TrainingSettings, train
from mammo_export.training.objective import fusion_loss, lesion_targets
from mammo_export.training.scoring import aucs, flip_features

_UNITS, _PERCENT = (1, 512), (1, 99)
BOUNDS = (_UNITS, _PERCENT, _UNITS, _PERCENT, _UNITS, _PERCENT, _PERCENT)


class Settings(TrainingSettings):
    solutions: int = Field(5, ge=1)
    generations: int = Field(10, ge=0)
    copies: int = Field(6, ge=1)  # augmented copies of each lesion whose features are cached


def run(settings: Settings, out: Path, views: Path, student: Path) -> None:
    classifier = Classifier.load(student)
    sampler = LesionSampler(load_lesions(views, [FIT]), classifier.patch)
    cache_rng = np.random.default_rng(settings.seed)
    lesions, chunks = [], []
    for _ in progress(range(0, settings.copies * sampler.epoch, settings.batch), "caching features"):
        drawn, patches = sampler.draw(cache_rng, settings.batch)
        lesions += drawn
        chunks.append(classifier.backbone.predict_on_batch(patches))
    features = np.concatenate(chunks)
    validation = without_crops(load_lesions(views, [VALIDATION]))
    validation_features = flip_features(classifier.backbone, classifier.patch, validation)

    def draw_batch(rng: np.random.Generator, _step: int) -> Batch:
        rows = rng.integers(len(features), size=settings.batch)
        return features[rows], *lesion_targets([lesions[row] for row in rows], rng)

    def trained(point: np.ndarray) -> Fusion:
        keras.utils.set_random_seed(settings.seed)
        fusion = Fusion(FusionShape(*point.tolist()), features.shape[1])
        train([fusion.model], partial(fusion_loss, fusion), draw_batch, settings.steps(sampler.epoch), settings, None)
        return fusion

    def fitness(point: np.ndarray) -> float:
        # The paper scores accuracy, which on a hundred patients moves in coarse steps and hangs on a threshold.
        return float(np.mean(list(aucs(trained(point), validation_features, validation).values())))

    swarm = SimplifiedSwarm(BOUNDS, settings.solutions, settings.seed, start=classifier.fusion.shape)
    history = search(swarm, fitness, settings.solutions * (settings.generations + 1), out / "trials.json")
    best, score = max(history, key=lambda trial: trial[1])
    fusion = trained(best)
    replace(classifier, fusion=fusion).save(out)
    report = {"best": fusion.shape._asdict(), "fitness": score, "start_fitness": history[0][1], "trials": len(history)}
    write_json(out / REPORT_FILE, report | {"validation_auc": aucs(fusion, validation_features, validation)})
    say(f"  best {tuple(fusion.shape)}: mean validation AUC {score:.3f}, from {history[0][1]:.3f}")
