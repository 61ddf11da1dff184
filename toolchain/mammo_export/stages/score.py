"""Measure one run's bundle through the runtime, on the fold that the run never saw."""

from pathlib import Path

import numpy as np

from mammo_export.data.cases import load_cases
from mammo_export.data.descriptor_sets import DESCRIPTOR_SETS
from mammo_export.data.roles import TEST
from mammo_export.data.subjects import load_subjects
from mammo_export.evaluation.decisions import Answer, columns
from mammo_export.evaluation.images import answer_images
from mammo_export.evaluation.masses import answer_masses
from mammo_export.metrics.agreement import agreement, confusion
from mammo_export.metrics.statistics import auc
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.workspace.contents import REPORT_FILE, DraftBundle, Measurements, Rows
from mammo_export.workspace.files import write_json
from mammo_export.workspace.settings import StageSettings
from mammo_infer.analysis.model import Model
from mammo_infer.parts.bundle import Bundle

_MEASURES = ("auc", "accuracy", "precision", "recall", "specificity", "f1", "kappa", "mcc")
FIGURES = (
    *(f"{set_name}.{measure}" for set_name in (*DESCRIPTOR_SETS, "whole") for measure in _MEASURES),
    "search.fitness",
    "search.kept",
)


class Score(Stage[StageSettings]):
    """Measures a bundle on the fold that its run never saw. `compare` adds this stage."""

    kind, makes, revision = "score", Measurements, 2
    reads_test_rows = True

    def run(self, out: Path, data: Rows, bundle: DraftBundle) -> None:
        model = Model.load(bundle)
        subjects, _ = load_subjects(model, [case for case in load_cases(data) if case.split == TEST], {})
        [answers] = answer_masses([model], subjects)
        answers |= {"whole": [answer for _, answer in answer_images(model, subjects)]}
        figures = {
            f"{set_name}.{name}": value
            for set_name, each in answers.items()
            if each
            for name, value in _figures(each).items()
        }
        for report in Bundle.open(bundle).index.results["training"].values():
            figures |= {f"search.{name}": report[name] for name in ("fitness", "kept") if name in report}
        write_json(out / REPORT_FILE, {name: value for name, value in figures.items() if np.isfinite(value)})

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.examining_held_out(2)


def _figures(answers: list[Answer]) -> dict[str, float]:
    labels, probabilities, flagged, _ = columns(answers)
    rates = {"recall": flagged[labels], "specificity": ~flagged[~labels]}
    return {
        "auc": auc(labels, probabilities),
        **agreement(confusion(labels, flagged)),
        **{name: float(values.mean()) for name, values in rates.items() if len(values)},
    }
