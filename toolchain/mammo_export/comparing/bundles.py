"""Finished bundles on the same test patients, with a paired test of each difference."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from mammo_export.comparing.text import write_comparison
from mammo_export.data.subjects import load_subjects, rows_to_test
from mammo_export.evaluation.decisions import Answer, columns
from mammo_export.evaluation.images import answer_images
from mammo_export.evaluation.masses import answer_masses
from mammo_export.evaluation.overlap import training_patients
from mammo_export.metrics.significance import holm
from mammo_export.metrics.statistics import auc, auc_estimate, flag_rates, paired_test
from mammo_export.stages.score import FIGURES
from mammo_export.templates.environment import render
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.opening import open_bundle
from mammo_export.workspace.progress import say
from mammo_infer.analysis.model import Model
from mammo_infer.domain.errors import UsageError

# From labels, probabilities and flags.
_MEASURES: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], float]] = {
    "auc": lambda labels, probabilities, _: auc(labels, probabilities),
    "recall": lambda labels, _, flagged: _mean(flagged[labels]),
    "specificity": lambda labels, _, flagged: _mean(~flagged[~labels]),
}


def compare_bundles(names: list[str], manifests: list[Path], out: Path, wanted: list[str]) -> str:
    bundles = {name: open_bundle(name) for name in names}
    if len({bundle.folder.resolve() for bundle in bundles.values()}) < max(len(names), 2):
        raise UsageError("give two or more different bundles; to measure one, use `evaluate`")
    if len({bundle.index.modality for bundle in bundles.values()}) > 1:
        raise UsageError("these bundles are for different modalities, so no image suits them all")
    if unknown := [figure for figure in wanted if figure not in FIGURES or figure.split(".")[1] not in _MEASURES]:
        raise UsageError(f"bundles are compared by {', '.join(_MEASURES)}, as in image.auc, and not by {unknown[0]}")
    tested, *_ = (rows_to_test(manifests, bundle)[0] for bundle in bundles.values())
    out.mkdir(parents=True, exist_ok=True)
    answers = {}
    for name, bundle in bundles.items():
        say(name)
        subjects, _ = load_subjects(model := Model.load(bundle.folder), tested, {})
        answers[name] = answer_masses([model], subjects)[0] | {
            "whole": [each for _, each in answer_images(model, subjects)]
        }

    figures: dict[str, Any] = {}
    for set_name in answers[names[0]]:
        by_row = {name: {each.case.where: each for each in answers[name].get(set_name, [])} for name in names}
        if shared := [where for where in by_row[names[0]] if all(where in each for each in by_row.values())]:
            left_out = len({where for each in by_row.values() for where in each}) - len(shared)
            measured = _measured({name: [each[where] for where in shared] for name, each in by_row.items()})
            figures |= {f"{set_name}.{measure}": each | {"left_out": left_out} for measure, each in measured.items()}
    if not figures:
        raise DataError("no test case is answered by all of these bundles: does one take lesions, and another images?")
    described = {
        name: {"name": bundle.index.name, "version": bundle.index.version} | training_patients(bundle)
        for name, bundle in bundles.items()
    }
    results = {"bundles": described, "figures": figures}
    return write_comparison(out, results, render("bundle_comparison.md.j2", chosen=wanted or list(figures), **results))


def _measured(answers: dict[str, list[Answer]]) -> dict[str, dict[str, Any]]:
    tables = {name: columns(each) for name, each in answers.items()}
    labels, _, _, patients = next(iter(tables.values()))
    alone = {}
    for name, (_, probabilities, flagged, _) in tables.items():
        estimates = auc_estimate(labels, probabilities, patients), *flag_rates(labels, flagged, patients).values()
        alone[name] = dict(zip(_MEASURES, estimates, strict=True))

    def of_rows(measure: str, name: str, rows: np.ndarray) -> float:
        return _MEASURES[measure](*(column[rows] for column in tables[name][:3]))

    measured, pairs = {}, list(combinations(answers, 2))
    for measure in _MEASURES:
        tests = [
            paired_test(partial(of_rows, measure, first), partial(of_rows, measure, second), patients)
            for first, second in pairs
        ]
        measured[measure] = {
            "cases": len(labels),
            "patients": len(set(patients)),
            "bundles": {name: each[measure] for name, each in alone.items()},
            "pairs": [
                {"first": first, "second": second, "difference": difference, "p": p, "holm_p": raised}
                for (first, second), (difference, p), raised in zip(
                    pairs, tests, holm([p for _, p in tests]), strict=True
                )
            ],
        }
    return measured


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
