"""How long a job's remaining stages will take, from the work in them and a short trial of this machine."""

import time
from dataclasses import dataclass
from functools import cache
from typing import Any

from mammo_export.data.cases import Case
from mammo_export.networks.architectures import inverted_residual
from mammo_export.networks.backbones import BACKBONES
from mammo_export.networks.devices import describe_devices
from mammo_export.networks.framework import keras, start_afresh, tf
from mammo_export.recipe import Stage
from mammo_export.run import Job

# Seconds on one core of the processor on which `_slowness` is 1.
_TRIAL = 0.0125
_PATCH = 0.0095  # to train MobileNetV2 on 128 x 128 pixels
_TRUNK_SHARE = 0.8  # of that, for the finder's and the scope check's part of it
_AUGMENTING = 0.0015  # which no GPU makes faster
_FITTING_A_THOUSAND = 0.15  # rows, in five folds, with an SVM
_BOOSTING_A_THOUSAND = 1
_READING, _READING_A_MEGABYTE, _EXAMINING, _BUILDING = 0.01, 0.012, 0.02, 10


@dataclass(frozen=True)
class _Amount:
    images: int
    lesions: int
    megabytes: float

    @classmethod
    def of(cls, cases: list[Case]) -> "_Amount":
        cases = [case for case in cases if case.split != "test"]
        share = 1 if any(case.split for case in cases) else 0.8
        sizes = {file: file.stat().st_size for case in cases for file in case.files[:1] if file.exists()}
        return cls(round(share * len(sizes)), round(share * len(cases)), share * sum(sizes.values()) / 1e6)


def estimate_time(jobs: list[Job]) -> str:
    if not any(job.remaining for job in jobs):
        return "Every stage is finished already."
    # Jobs share the stages that have the same rows, settings and inputs.
    seconds: dict[tuple[int, str], float] = {}
    for job in jobs:
        amount = _Amount.of(job.cases)
        seconds |= {(id(job.cases), _history(job, each)): _seconds(job, each, amount) for each in job.remaining}
    minutes = sum(seconds.values()) / 60
    length = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{max(round(minutes), 1)} min"
    return f"Estimate: about {length} for {len(seconds)} stages, on {describe_devices()}."


def _history(job: Job, stage: Stage) -> str:
    inputs = [job.folders.get(name) or _history(job, job.unfolded[name]) for name in stage.inputs.values()]
    return str(hash(repr([stage.name, stage.settings, inputs])))


def _seconds(job: Job, stage: Stage, amount: _Amount) -> float:
    settings: Any = stage.settings
    # Two thirds of the patients are fit patients, and four fifths are those or validation patients.
    fit, trained = 0.64 * amount.lesions, 0.8 * amount.lesions
    match stage.kind:
        case "views":
            return amount.images * _READING + amount.megabytes * _READING_A_MEGABYTE
        case "label-marks" | "add-false-alarms":
            return amount.images * _EXAMINING
        case "fit-trees" | "calibrate" | "verify" | "score":
            held_out = 1 if "folds" in stage.inputs else 0.2
            return held_out * amount.lesions * _EXAMINING * (6 if stage.kind == "verify" else 2) + 2
        case "train-scope":
            return _training(settings.epochs * 0.8 * amount.images, _TRUNK_SHARE * (settings.size / 128) ** 2, 3)
        case "train-finder":
            is_scan = any(each.settings.to_dict().get("modality") == "ultrasound" for each in job.unfolded.stages)
            pixels = settings.height * settings.width if is_scan else settings.patch**2
            return _training(settings.epochs * 0.8 * amount.images, _TRUNK_SHARE * pixels / 128**2)
        case "quantize-finder":
            return _training(settings.epochs * 0.8 * amount.images, 2 * _TRUNK_SHARE * 11)
        case "choose-preprocessing":
            tries = max(len(settings.nlm), 1) * max(len(settings.clahe), 1)
            return _training(tries * min(trained, 2000), (settings.size / 128) ** 2) if tries > 1 else 0
        case "train-classifier":
            cost, copies = _network(job, stage)
            cost *= (0.75 if settings.trainable == "batch-norm" else 1) * (1 - 0.75 * (settings.frozen or 0))
            teacher = _network(job, job.unfolded[stage.inputs["teacher"]])[0] / 4 if "teacher" in stage.inputs else 0
            epochs = min(settings.epochs, 2.5 * (settings.patience or settings.epochs))
            return _training(epochs * copies * (trained if len(settings.patients) > 1 else fit), cost + teacher)
        case "train-gan":
            size = job.unfolded[stage.inputs["preprocessing"]].settings.to_dict()["size"]
            return _training(settings.epochs * fit, (size / 128 * settings.width / 16) ** 2)
        case "tune-trees":
            return settings.trials * _BOOSTING_A_THOUSAND * min(trained, 4000) / 1000
        case "search-fusion":
            cost, copies = _network(job, stage)
            steps = settings.steps(copies * fit)
            return _training(settings.copies * copies * fit, cost / 4) + settings.trials * (0.6 + 0.004 * steps)
        case "quantize-classifier":
            cost, copies = _network(job, stage)
            return _training(settings.epochs * copies * trained, 2 * cost)
        case "select-features" | "fit-svm":
            fits = (
                settings.trials if stage.kind == "select-features" else len(settings.penalties) * len(settings.gammas)
            )
            return fits * _FITTING_A_THOUSAND * (min(trained, 4000) / 1000) ** 2
        case "rebuild-classifier" | "rebuild-finder":
            return _BUILDING
    return 0


def _network(job: Job, stage: Stage) -> tuple[float, int]:
    """A patch's cost against MobileNetV2's at 128 px, and how many copies of each lesion make an epoch."""
    origin = job.unfolded.origin(stage)
    if "preprocessing" in origin.inputs:
        choice: Any = job.unfolded[origin.inputs["preprocessing"]].settings
        name, size, copies = origin.settings.to_dict()["backbone"], choice.size, 4 if choice.augment == "flips" else 1
    else:
        assert job.base
        features = job.base.index["parts"]["features"]
        name, size, copies = features["backbone"], features["patch"]["size"], 1
    backbone = BACKBONES.get(name, BACKBONES["mobilenet_v2"])
    narrowing = origin.settings.to_dict().get("width", backbone.width) / backbone.width if backbone.width else 1
    return backbone.cost * narrowing**1.5 * (size / 128) ** 2, copies


def _training(patches: float, cost: float, augmenting: float = 1) -> float:
    return _BUILDING + patches * (cost * _PATCH * _slowness() + augmenting * _AUGMENTING)


@cache
def _slowness() -> float:
    start_afresh(0)
    source = keras.Input((32, 32, 24))
    block, batch = keras.Model(source, inverted_residual(source, "trial", 24)), tf.ones((16, 32, 32, 24))

    @tf.function
    def step(batch: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(block(batch, training=True) ** 2)
        return tape.gradient(loss, block.trainable_variables)

    times = []
    for _ in range(8):
        started = time.perf_counter()
        step(batch)[0].numpy()
        times.append(time.perf_counter() - started)
    return min(times) / _TRIAL
