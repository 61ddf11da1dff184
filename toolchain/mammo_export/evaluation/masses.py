"""Is this mass malignant? Figures for masses whose box is given."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from mammo_export.data.cases import Case
from mammo_export.data.ways import WAYS
from mammo_export.evaluation.decisions import Answer, columns, measure_answers, measure_groups
from mammo_export.evaluation.no_pixels import no_pixel_answers
from mammo_export.evaluation.statistics import auc_gain
from mammo_export.evaluation.subjects import Subject
from mammo_export.stage import progress, say
from mammo_infer.images import read_image
from mammo_infer.model import Model
from mammo_infer.request import Request

ByWay = dict[str, list[Answer]]


def answer_masses(models: list[Model], subjects: list[Subject]) -> list[ByWay]:
    """Each model's answers, for each way of describing a mass that the manifest allows."""
    masses = [(subject, *mass) for subject in subjects for mass in subject.masses if not models[0].view.whole]
    distinct = {
        tuple(case.descriptors.only(names) for _, case, _ in masses): way for way, names in reversed(WAYS.items())
    }
    ways = [way for way in WAYS if way in distinct.values() and masses]
    answers: list[ByWay] = [{way: [] for way in ways} for _ in models]
    read = lru_cache(1)(read_image)
    for subject, case, box in progress(masses, "masses", disable=not masses):
        for way in ways:
            request = Request(box, descriptors=case.descriptors.only(WAYS[way]))
            results = [model.examine(case.image, request, read).result for model in models]
            if reason := next((result.reason for result in results if result.reason), None):
                say(f"{case.where}: left out: {reason}")
                break
            for each, result in zip(answers, results, strict=True):
                each[way].append(subject.answer(result, (case, box)))
    return answers


def measure_masses(
    model: Model, subjects: list[Subject], training: list[Case]
) -> tuple[dict[str, Any] | None, ByWay, ByWay]:
    """The figures, the model's answers, and those of the descriptors alone."""
    answers, headless = answer_masses([model, replace(model, head=None)], subjects)
    if not answers:
        return None, {}, {}
    no_pixels = {way: no_pixel_answers(each, training, WAYS[way]) for way, each in answers.items()}
    ways: dict[str, Any] = {}
    for way, each in answers.items():
        labels, scores, _, patients = columns(each)
        baseline = measure_answers(no_pixels[way]) if no_pixels[way] else None
        ways[way] = {
            **measure_answers(each),
            "not_analysed": sum(len(subject.masses) for subject in subjects) - len(each),
            "head_gain": auc_gain(labels, scores, columns(headless[way])[1], patients),
            "no_pixel_auc": baseline and baseline["auc"],
            "no_pixel": baseline,
        }
    ways["image"]["groups"] = measure_groups(answers["image"])
    return ways, answers, no_pixels
