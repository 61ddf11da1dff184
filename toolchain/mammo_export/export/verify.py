"""Load the bundle in the runtime, and compare it with the float networks on held-out patients."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from mammo_export.data.split import HELD_OUT
from mammo_export.data.store import StoredImage, labels_of, load_lesions, load_mammograms, without_crops
from mammo_export.data.ways import WAYS, described_ways
from mammo_export.errors import ExportError
from mammo_export.evaluation.detection import Marks, sensitivity_at
from mammo_export.evaluation.statistics import auc, auc_gain
from mammo_export.export.assemble import seal
from mammo_export.files import write_json
from mammo_export.networks.classifier import Classifier
from mammo_export.stage import (
    PUBLISH,
    REPORT_FILE,
    DraftBundle,
    FloatClassifier,
    FloatFinder,
    StageSettings,
    Views,
    progress,
    say,
)
from mammo_export.training.finder import load_finder
from mammo_export.training.scoring import logits_by_way
from mammo_infer.board.drawn import drawn_answer, drawn_dicom
from mammo_infer.bundle import Bundle
from mammo_infer.finder import Finder
from mammo_infer.model import Model
from mammo_infer.preprocess.patches import breast_canvas

_NEXT_STEP = {
    "classifier": "Raise `epochs` in the recipe's quantize-classifier stage, or lower its `learning_rate`",
    "finder": "Raise `epochs` in the recipe's quantize-finder stage",
}


class Settings(StageSettings):
    min_correlation: float = Field(0.98, ge=-1, le=1)
    max_auc_drop: float = Field(0.01, ge=0)


def run(
    settings: Settings,
    out: Path,
    views: Views,
    bundle: DraftBundle,
    student: FloatClassifier | None = None,
    finder: FloatFinder | None = None,
) -> None:
    litert, onnx = (Model.load(bundle, engine=engine, trust_bundle=True) for engine in ("litert", "onnx"))
    checks = _compare_classifiers(Classifier.load(student), litert, onnx, views) if student else {}
    if finder and litert.finder and onnx.finder:
        checks["finder"] = _compare_finders(finder, litert.finder, onnx.finder, load_mammograms(views, [HELD_OUT]))
    write_json(out / REPORT_FILE, checks)

    for name, check in checks.items():
        say(f"  {name}: correlation with float {check['correlation']:.4f}")
        if fault := find_fault(check, settings):
            raise ExportError(
                f"verification failed: the int8 {name} {fault}. No bundle was published. The finished stages are "
                f"kept, and the figures are in {out / REPORT_FILE}. {_NEXT_STEP[name.split()[0]]}, and run the "
                "same command again"
            )
    shutil.copytree(bundle, out / PUBLISH / "bundle", ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    index = Bundle.open(bundle).index
    index["results"]["verification"] = checks
    with drawn_dicom() as drawn:
        index["known_answers"] = {model.engine.name: drawn_answer(model, drawn) for model in (litert, onnx)}
    seal(out / PUBLISH / "bundle", index)


def find_fault(check: dict[str, Any], settings: Settings) -> str | None:
    for key, engine in (("correlation", "LiteRT"), ("onnx_correlation", "ONNX Runtime")):
        if check[key] < settings.min_correlation:
            return f"correlates {check[key]:.3f} with the float one on {engine}, below {settings.min_correlation}"
    change = check.get("auc_change")
    if change and change["value"] < -settings.max_auc_drop and change["high"] < 0:
        return f"loses {-change['value']:.3f} AUC (95% interval {-change['high']:.3f} to {-change['low']:.3f})"
    return None


def _compare_classifiers(exact: Classifier, litert: Model, onnx: Model, views: Path) -> dict[str, dict[str, Any]]:
    """Without the head, which was fitted on these patients and would flatter the bundle."""
    lesions = without_crops(load_lesions(views, [HELD_OUT]))
    labels, patients = labels_of(lesions), [lesion.image.patient for lesion in lesions]
    floats, checks = logits_by_way(exact, lesions), {}
    ways = described_ways([lesion.descriptors for lesion in lesions])
    if not ways or exact.fusion.feeding.branches in (None, "image"):  # the others never learned to do without
        ways.insert(0, "image")
    for way in progress(ways, "classifier"):
        asked = [(lesion, lesion.descriptors.only(WAYS[way])) for lesion in lesions]
        wanted = floats[way]
        got, from_onnx = (
            np.array([model.features.features(lesion.image.view(), lesion.box, given).logit for lesion, given in asked])
            for model in (litert, onnx)
        )
        checks[f"classifier ({way})"] = {
            "correlation": _correlation(wanted, got),
            "onnx_correlation": _correlation(wanted, from_onnx),
            "float_auc": round(auc(labels, wanted), 4),
            "auc_change": auc_gain(labels, got, wanted, patients),
        }
    return checks


def _compare_finders(folder: Path, litert: Finder, onnx: Finder, images: list[StoredImage]) -> dict[str, Any]:
    model = load_finder(folder)

    def eagerly(**inputs: np.ndarray) -> dict[str, np.ndarray]:  # oneDNN's fused graph takes seconds an image
        return {name: values.numpy() for name, values in model(inputs["canvas"]).items()}

    exact = replace(litert, network=eagerly)
    heat: list[list[np.ndarray]] = []
    marks: list[list[Marks]] = []
    for image in progress(images, "finder"):
        view = image.view()
        canvas, _ = breast_canvas(view, litert.height, litert.width)
        heat.append([each.network(canvas=canvas[None, ..., None])["heat"] for each in (exact, litert, onnx)])
        marks.append(
            [Marks.match(each.find(view), [lesion.box for lesion in image.lesions]) for each in (exact, litert)]
        )
    wanted, got, from_onnx = (np.concatenate(maps, axis=None) for maps in zip(*heat, strict=True))
    float_sensitivity, sensitivity = (round(sensitivity_at(each, 1), 4) for each in zip(*marks, strict=True))
    return {
        "correlation": _correlation(wanted, got),
        "onnx_correlation": _correlation(wanted, from_onnx),
        "float_sensitivity": float_sensitivity,
        "sensitivity": sensitivity,
    }


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Zero if either is constant, so that a dead network fails."""
    return round(float(np.corrcoef(first, second)[0, 1]), 4) if np.ptp(first) and np.ptp(second) else 0.0
