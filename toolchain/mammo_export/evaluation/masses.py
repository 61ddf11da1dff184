"""Is this mass malignant? Figures for masses whose box is given."""

from functools import lru_cache
from typing import Any

from mammo_export.data.cases import Case
from mammo_export.data.descriptor_sets import DESCRIPTOR_SETS
from mammo_export.data.subjects import Subject
from mammo_export.evaluation.decisions import Answer, columns, measure_answers, measure_groups
from mammo_export.evaluation.no_pixels import no_pixel_answers
from mammo_export.metrics.statistics import auc_gain
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.progress import progress, say
from mammo_infer.analysis.model import Model
from mammo_infer.domain.request import Request

AnswersBySet = dict[str, list[Answer]]


def answer_masses(models: list[Model], subjects: list[Subject]) -> list[AnswersBySet]:
    """Each model's answers, for each set of descriptors that the manifest and the models allow."""
    masses = [(subject, *mass) for subject in subjects for mass in subject.masses if not models[0].view.whole]
    distinct = {
        tuple(case.descriptors.only(names) for _, case, _ in masses): set_name
        for set_name, names in reversed(DESCRIPTOR_SETS.items())
    }
    answerable = {
        set_name
        for given, set_name in distinct.items()
        if any(all(model.masses.can_judge_with(each) for model in models) for each in given)
    }
    sets = [set_name for set_name in DESCRIPTOR_SETS if set_name in answerable]
    answers: list[AnswersBySet] = [{set_name: [] for set_name in sets} for _ in models]
    read = lru_cache(1)(models[0].read)
    for subject, case, box in progress(masses, "masses", disable=not masses):
        reasons = set()
        for set_name in sets:
            request = Request(box, descriptors=case.descriptors.only(DESCRIPTOR_SETS[set_name]))
            results = [model.examine_image(case.image, read(case.image), request).result for model in models]
            if reason := next((result.reason for result in results if result.reason), None):
                reasons.add(reason)
                continue
            for each, result in zip(answers, results, strict=True):
                each[set_name].append(Answer.of(subject, result, (case, box)))
        for reason in sorted(reasons):
            say(f"{case.where}: left out: {reason}")
    return answers


def measure_masses(
    model: Model, subjects: list[Subject], training: list[Case]
) -> tuple[dict[str, Any] | None, AnswersBySet, AnswersBySet]:
    """The figures, the model's answers, and those of the descriptors alone."""
    answers, headless = answer_masses([model, model.with_masses(head=None)], subjects)
    if not answers and model.masses.needs:
        raise DataError(
            f"this bundle needs a mass's descriptors ({model.masses.needs}), and no test row has them with a box; "
            "add those columns to the manifest"
        )
    if not answers:
        return None, {}, {}
    no_pixels = {
        set_name: no_pixel_answers(each, training, DESCRIPTOR_SETS[set_name]) for set_name, each in answers.items()
    }
    sets: dict[str, Any] = {}
    for set_name, each in answers.items():
        labels, scores, _, patients = columns(each)
        baseline = measure_answers(no_pixels[set_name]) if no_pixels[set_name] else None
        sets[set_name] = {
            **measure_answers(each),
            "not_analysed": sum(len(subject.masses) for subject in subjects) - len(each),
            "head_gain": auc_gain(labels, scores, columns(headless[set_name])[1], patients),
            "no_pixel_auc": baseline and baseline["auc"],
            "no_pixel": baseline,
        }
    first = next(iter(answers))
    sets[first]["groups"] = measure_groups(answers[first])
    return sets, answers, no_pixels
