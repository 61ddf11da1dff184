"""A model from elsewhere in float and in int8, side by side: accuracy, agreement, size, time and each layer's error."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from mammo_export.data.store import Lesion, labels_of
from mammo_export.evaluation import plots
from mammo_export.evaluation.fidelity import answer_lesions, differences
from mammo_export.metrics.statistics import auc_estimate, auc_gain
from mammo_export.templates.environment import render
from mammo_infer.analysis.board.timing import interleaved
from mammo_infer.engines.litert import Engine
from mammo_infer.parts.imported import ImportedNetwork
from mammo_infer.tasks.masses import MassTask

_ROUNDS = 20


def int8_figures(
    task: MassTask, exact: ImportedNetwork, forms: dict[str, bytes], lesions: list[Lesion]
) -> dict[str, Any]:
    """`forms` are TFLite files. The float one is only timed: its answers are those of the user's own file, `exact`."""
    sources = {
        name: replace(cast(ImportedNetwork, task.features), network=Engine(each, 1)) for name, each in forms.items()
    }
    picture = exact.feeding.picture(lesions[0].image.view(), lesions[0].box)
    times = interleaved({name: partial(each.logit, picture) for name, each in sources.items()}, _ROUNDS)
    answers = {
        name: answer_lesions(replace(task, features=each), lesions)
        for name, each in (sources | {"float": exact}).items()
    }
    labels, patients, wanted = labels_of(lesions), [each.image.patient for each in lesions], answers["float"]
    figures = {
        name: {
            "auc": auc_estimate(labels, got.raw, patients),
            "auc_change": auc_gain(labels, got.raw, wanted.raw, patients),
            "logit_error": round(float(np.abs(got.raw - wanted.raw).mean()), 4),
            **differences(wanted, got),
            "megabytes": round(len(forms[name]) / 1e6, 2),
            "milliseconds": times[name]["median"],
        }
        for name, got in answers.items()
    }
    cases: list[dict[str, Any]] = [
        {"row": lesion.image.record.get("where"), "label": lesion.label}
        | {name: [each.verdicts[row].probability, each.verdicts[row].label] for name, each in answers.items()}
        for row, lesion in enumerate(lesions)
    ]
    cases.sort(key=lambda case: -abs(case["int8"][0] - case["float"][0]))
    return {
        "patients": len(set(patients)),
        "threshold": task.calibration.mass.threshold,
        "forms": figures,
        "cases": cases,
    }


def int8_page(results: dict[str, Any]) -> str:
    pairs = np.array([(case["float"][0], case["int8"][0]) for case in results["cases"]])
    layers = [layer | {"number": number} for number, layer in enumerate(results["layers"], 1)]
    return render(
        "int8_report.html.j2",
        results=results,
        layers=layers,
        squared_error=sum(layer["error"] ** 2 for layer in layers) or 1,
        agreement=plots.agreement_plot(pairs, results["threshold"]),
        errors=plots.layer_plot(layers),
    )
