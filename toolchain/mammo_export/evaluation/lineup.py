"""A run's networks side by side, from its teacher to its bundle, on the same test patients."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from mammo_export.bundles.base import base_model
from mammo_export.data.subjects import Subject
from mammo_export.evaluation.decisions import Answer, columns
from mammo_export.evaluation.images import answer_images
from mammo_export.evaluation.masses import answer_masses
from mammo_export.metrics.statistics import Estimate, auc_estimate
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.running import as_network
from mammo_export.workspace.contents import BASE
from mammo_export.workspace.progress import say
from mammo_infer.analysis.board.timing import interleaved
from mammo_infer.analysis.model import Model
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.bundle import Bundle
from mammo_infer.parts.classifier import LesionNetwork

_ROUNDS = 20


class _Entrant(NamedTuple):
    model: Model
    size: int  # of the classifier, in bytes


def measure_lineup(
    bundle: Bundle, model: Model, folders: dict[str, Path], subjects: list[Subject]
) -> list[dict[str, Any]]:
    entrants = _entrants(bundle, model, folders)
    say("Side by side: " + "; ".join(entrants))
    models = [entrant.model for entrant in entrants.values()]
    answers = answer_masses(models, subjects)
    if not answers[0]:  # no boxes, so each judges the same marks of the finder
        answers = [{"whole": [answer for _, answer in answer_images(each, subjects)]} for each in models]

    view = model.view.view_of(model.read(subjects[0].image))
    judging = {
        name: partial(each.model.masses.logit, view, view.breast.box.core.core, NO_DESCRIPTORS)
        for name, each in entrants.items()
    }
    times = interleaved(judging, _ROUNDS)
    return [
        {
            "name": name,
            "auc": {set_name: _auc(each) for set_name, each in by_set.items()},
            "megabytes": round(entrant.size / 1e6, 2),
            "milliseconds": round(times[name]["median"], 1),
        }
        for (name, entrant), by_set in zip(entrants.items(), answers, strict=True)
    ]


def _auc(answers: list[Answer]) -> Estimate | None:
    labels, probabilities, _, patients = columns(answers)
    return auc_estimate(labels, probabilities, patients)


def _entrants(bundle: Bundle, model: Model, folders: dict[str, Path]) -> dict[str, _Entrant]:
    stages, parts = bundle.index.recipe["stages"].values(), bundle.mass_parts
    entrants = {}
    if BASE in folders and any(stage["run"] == "rebuild-classifier" for stage in stages):
        files = [*folders[BASE].glob("features/*.tflite"), *folders[BASE].glob("head/head.json")]
        base = replace(base_model(folders[BASE]), scope=model.scope)
        entrants["The bundle that it started from"] = _Entrant(base, sum(file.stat().st_size for file in files))
    for kind, role in (("train-classifier", "teacher"), ("quantize-classifier", "student")):
        for name in dict.fromkeys(stage["inputs"].get(role) for stage in stages if stage["run"] == kind):
            if name in folders:
                classifier = Classifier.load(folders[name])
                entrants[f"{role.capitalize()}, float {classifier.backbone_name} (stage {name})"] = _in_float(
                    model, classifier
                )
    size = len(parts["features"].read("tflite"))
    entrants["Student, int8"] = _Entrant(model.with_masses(head=None), size)
    if model.masses.head:
        data = [key for key, name in parts["head"].files.items() if name.endswith(".json")]
        entrants["Student, int8, with the head"] = _Entrant(
            model, size + sum(len(parts["head"].read(key)) for key in data)
        )
    return entrants


def _in_float(model: Model, classifier: Classifier) -> _Entrant:
    whole = classifier.whole()
    features = replace(cast(LesionNetwork, model.masses.features), network=as_network(whole))
    return _Entrant(model.with_masses(features=features, head=None), 4 * whole.count_params())
