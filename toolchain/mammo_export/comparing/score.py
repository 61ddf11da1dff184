"""Measure one run's bundle through the runtime, on the fold that the run never saw."""

from pathlib import Path

import numpy as np

from mammo_export.data.cases import load_cases
from mammo_export.data.split import TEST
from mammo_export.data.ways import WAYS
from mammo_export.evaluation.decisions import Answer, agreement, columns, confusion
from mammo_export.evaluation.images import answer_images
from mammo_export.evaluation.masses import answer_masses
from mammo_export.evaluation.statistics import auc
from mammo_export.evaluation.subjects import load_subjects
from mammo_export.files import write_json
from mammo_export.stage import REPORT_FILE, DraftBundle, Rows, StageSettings
from mammo_infer.bundle import Bundle
from mammo_infer.model import Model

_MEASURES = ("auc", "accuracy", "precision", "recall", "specificity", "f1", "kappa", "mcc")
FIGURES = (*(f"{way}.{measure}" for way in (*WAYS, "whole") for measure in _MEASURES), "search.fitness", "search.kept")


class Settings(StageSettings):
    pass


def run(_settings: Settings, out: Path, data: Rows, bundle: DraftBundle) -> None:
    model = Model.load(bundle)
    subjects, _ = load_subjects(model, [case for case in load_cases(data) if case.split == TEST], {})
    [answers] = answer_masses([model], subjects)
    answers |= {"whole": [answer for _, answer in answer_images(model, subjects)]}
    figures = {
        f"{way}.{name}": value for way, each in answers.items() if each for name, value in _figures(each).items()
    }
    for report in Bundle.open(bundle).index["results"]["training"].values():
        figures |= {f"search.{name}": report[name] for name in ("fitness", "kept") if name in report}
    write_json(out / REPORT_FILE, {name: value for name, value in figures.items() if np.isfinite(value)})


def _figures(answers: list[Answer]) -> dict[str, float]:
    labels, probabilities, flagged, _ = columns(answers)
    rates = {"recall": flagged[labels], "specificity": ~flagged[~labels]}
    return {
        "auc": auc(labels, probabilities),
        **agreement(confusion(labels, flagged)),
        **{name: float(values.mean()) for name, values in rates.items() if len(values)},
    }
