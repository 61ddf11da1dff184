"""Search the fusion layers' seven variables, or how they are trained, over the frozen student's cached features."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from mammo_export.data.roles import FIT, VALIDATION
from mammo_export.data.store import Lesion, labels_of, load_lesions, without_crops
from mammo_export.networks.classifier import Classifier, Fusion, FusionShape
from mammo_export.networks.framework import start_afresh
from mammo_export.networks.input_settings import InputSettings
from mammo_export.optimizers.optimizer import Optimizer, Problem, search
from mammo_export.optimizers.sso import SOURCE_CHANCES, SimplifiedSwarm
from mammo_export.optimizers.table import OPTIMIZERS, OptimizerName
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload, training_seconds
from mammo_export.stages.shared import patch_cost
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.loop import Batch, Method, TrainingSettings, train
from mammo_export.training.objective import fusion_loss
from mammo_export.training.scoring import aucs, flip_features, mean_logits
from mammo_export.training.targets import lesion_targets
from mammo_export.workspace.contents import CHECKPOINTS, REPORT_FILE, TRIALS_FILE, FloatClassifier, Views
from mammo_export.workspace.files import write_json
from mammo_export.workspace.progress import progress, say
from mammo_export.workspace.settings import Added
from mammo_infer.reports.files import replacing

_UNITS, _PERCENT = (1, 512), (1, 99)
BOUNDS = (_UNITS, _PERCENT, _UNITS, _PERCENT, _UNITS, _PERCENT, _PERCENT)
# The ultrasound paper's: the learning rate, in tenths of its logarithm; the dropout; and the method.
_TRAINING_BOUNDS = ((-50, -15), (0, 70), (0, len(get_args(Method)) - 1))


class Settings(TrainingSettings):
    solutions: int = Field(5, ge=1)
    """The size of the swarm."""
    generations: int = Field(10, ge=0)
    """How often each solution is changed and tried again."""
    copies: int = Field(6, ge=1)
    """How many epochs of augmented patches have their features stored, for the trials to train on."""
    optimizer: Added[OptimizerName] = "sso"
    """`sso`, `gwo`, `mgwo`, `snake`, Optuna's `tpe`, or `random`."""
    sources: Added[tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]] = SOURCE_CHANCES
    """SSO's chances of taking the global best, the personal best, the current value or a new one."""
    fitness: Added[Literal["auc", "accuracy"]] = "auc"
    """A trial's score: the mean AUC over the sets of descriptors, or the accuracy with all of them."""
    variables: Added[Literal["layers", "training"]] = "layers"
    """What is searched: the seven numbers of `fusion`, or the learning rate, the dropout and the method."""

    @model_validator(mode="after")
    def _sources_are_chances(self) -> "Settings":
        if "sources" in self.model_fields_set and (self.optimizer != "sso" or not math.isclose(sum(self.sources), 1)):
            raise ValueError("`sources` are SSO's four chances, and add up to 1")
        return self

    @property
    def trials(self) -> int:
        return self.solutions * (self.generations + 1)

    def build_optimizer(self, start: FusionShape) -> Optimizer:
        problem = Problem(BOUNDS, self.trials, self.seed, self.solutions, start)
        if self.variables == "training":
            first = round(10 * math.log10(self.learning_rate)), start.image_dropout, 0
            problem = replace(problem, bounds=_TRAINING_BOUNDS, start=first)
        return self.optimizer_for(problem)

    def optimizer_for(self, problem: Problem) -> Optimizer:
        return (
            SimplifiedSwarm(problem, self.sources) if self.optimizer == "sso" else OPTIMIZERS[self.optimizer](problem)
        )


@dataclass(frozen=True)
class FusionTrial:
    """Small enough to send to a worker, which reads the features from the run's folder."""

    settings: Settings
    views: Path
    cache: Path
    input_settings: InputSettings
    three_classes: bool
    epoch: int
    start: FusionShape

    @classmethod
    def above(cls, classifier: Classifier, settings: Settings, views: Path, cache: Path) -> "FusionTrial":
        first = classifier.fusion
        sampler = LesionSampler(load_lesions(views, [FIT]), classifier.patch, first.input_settings)
        trial = cls(settings, views, cache, first.input_settings, first.three_classes, sampler.epoch, first.shape)
        if not (cache / "drawn.npy").exists():
            _cache_features(classifier, sampler, trial)
        return trial

    def meaning(self, point: np.ndarray) -> tuple[FusionShape, dict[str, Any]]:
        """The layers, and the settings that differ from the stage's."""
        if self.settings.variables != "training":
            return FusionShape(*point.tolist()), {}
        rate, dropout, method = point.tolist()
        training = {"learning_rate": float(f"{10 ** (rate / 10):.2g}"), "method": get_args(Method)[method]}
        return self.start._replace(image_dropout=dropout), training

    def trained(self, point: np.ndarray) -> Fusion:
        lesions, drawn = load_lesions(self.views, [FIT]), np.load(self.cache / "drawn.npy")

        def features() -> np.ndarray:  # mapped anew each time, so that what was read does not stay in memory
            return np.load(self.cache / "fit.npy", mmap_mode="r")

        start_afresh(self.settings.seed)
        shape, training = self.meaning(point)
        fusion = Fusion(shape, features().shape[1], self.input_settings, self.three_classes)

        def draw_batch(rng: np.random.Generator, _step: int) -> Batch:
            rows = rng.integers(len(drawn), size=self.settings.batch)
            return features()[rows], *lesion_targets(
                [lesions[index] for index in drawn[rows]], self.input_settings, rng
            )

        steps = self.settings.steps(self.epoch)
        train(
            [fusion.model],
            partial(fusion_loss, fusion),
            draw_batch,
            steps,
            self.settings.model_copy(update=training),
            None,
        )
        return fusion

    def validation(self) -> tuple[np.ndarray, list[Lesion]]:
        return np.load(self.cache / "validation.npy", mmap_mode="r"), _validation_lesions(self.views)

    def __call__(self, point: np.ndarray) -> float:
        fusion, (features, lesions) = self.trained(point), self.validation()
        if self.settings.fitness == "accuracy":
            logits = mean_logits(fusion, features, [lesion.descriptors for lesion in lesions])
            return float(np.mean((logits > 0) == labels_of(lesions)))
        return float(np.mean(list(aucs(fusion, features, lesions).values())))


class SearchFusion(Stage[Settings]):
    """Searches for the best layers above a trained student's backbone, scored on the validation patients."""

    kind, makes, revision = "search-fusion", FloatClassifier, 1

    def run(self, out: Path, views: Views, student: FloatClassifier) -> None:
        classifier = Classifier.load(student)
        trial = FusionTrial.above(classifier, self.settings, views, out / CHECKPOINTS)
        history = search(
            self.settings.build_optimizer(classifier.fusion.shape), trial, self.settings.trials, out / TRIALS_FILE
        )
        best, score = max(history, key=lambda tried: tried[1])
        fusion = trial.trained(best)
        replace(classifier, fusion=fusion).save(out)
        report = {
            "best": fusion.shape._asdict(),
            "fitness": score,
            "start_fitness": history[0][1],
            "trials": len(history),
        }
        if training := trial.meaning(best)[1]:
            report["training"] = training | {"dropout": fusion.shape.image_dropout}
        write_json(out / REPORT_FILE, report | {"validation_auc": aucs(fusion, *trial.validation())})
        say(f"  best {report.get('training', tuple(fusion.shape))}: fitness {score:.3f}, from {history[0][1]:.3f}")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        cost, copies = patch_cost(self, work, recipe)
        patches = copies * work.fit_lesions
        trials = self.settings.trials * (0.6 + 0.004 * self.settings.steps(patches))
        return training_seconds(self.settings.copies * patches, cost / 4) + trials


def _validation_lesions(views: Path) -> list[Lesion]:
    return without_crops(load_lesions(views, [VALIDATION]))


def _cache_features(classifier: Classifier, sampler: LesionSampler, trial: FusionTrial) -> None:
    trial.cache.mkdir(exist_ok=True)
    rng, batch = np.random.default_rng(trial.settings.seed), trial.settings.batch
    starts = range(0, trial.settings.copies * sampler.epoch, batch)
    shape = len(starts) * batch, classifier.backbone.output_shape[-1]
    np.lib.format.open_memmap(trial.cache / "fit.npy", "w+", np.float32, shape)
    number = {id(lesion): index for index, lesion in enumerate(sampler.lesions)}
    drawn = []
    for start in progress(starts, "caching features"):
        lesions, patches = sampler.draw(rng, batch)
        drawn += [number[id(lesion)] for lesion in lesions]
        np.load(trial.cache / "fit.npy", "r+")[start : start + batch] = classifier.backbone.predict_on_batch(patches)
    validation = flip_features(classifier.backbone, classifier.patch, _validation_lesions(trial.views))
    np.save(trial.cache / "validation.npy", validation)
    with replacing(trial.cache / "drawn.npy") as draft, draft.open("wb") as file:  # last: it marks the cache as whole
        np.save(file, drawn)
