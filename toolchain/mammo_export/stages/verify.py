"""Load the bundle in the runtime, and compare it with the float networks on held-out patients."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from mammo_export.bundles.sealing import seal_with_known_answers
from mammo_export.data.descriptor_sets import DESCRIPTOR_SETS, given_sets
from mammo_export.data.roles import HELD_OUT
from mammo_export.data.store import StoredImage, labels_of, load_lesions, load_whole_images, without_crops
from mammo_export.metrics.detection import Marks, sensitivity_at
from mammo_export.metrics.statistics import auc, auc_change
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.finder import load_finder
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.training.scoring import logits_by_set
from mammo_export.workspace.contents import (
    PUBLISH,
    REPORT_FILE,
    DraftBundle,
    FloatClassifier,
    FloatFinder,
    Measurements,
    Views,
)
from mammo_export.workspace.errors import ExportError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.progress import progress, say
from mammo_export.workspace.settings import StageSettings
from mammo_infer.analysis.model import Model
from mammo_infer.parts.bundle import Bundle
from mammo_infer.parts.finder import Finder
from mammo_infer.preprocess.patches import breast_canvas
from mammo_infer.tasks.masses import MassTask

_NEXT_STEP = {
    "classifier": "Raise `epochs` in the recipe's quantize-classifier stage, or lower its `learning_rate`",
    "finder": "Raise `epochs` in the recipe's quantize-finder stage",
}


class Settings(StageSettings):
    min_correlation: float = Field(0.98, ge=-1, le=1)
    """It fails if logits or heat maps correlate less than this with the float ones."""
    max_auc_drop: float = Field(0.01, ge=0)
    """It fails if int8 loses more AUC than this, with a 95% interval that excludes zero."""


class Verify(Stage[Settings]):
    """Compares the bundle with its float networks on held-out patients, and publishes it if they agree."""

    kind, makes, revision = "verify", Measurements, 1

    def run(
        self,
        out: Path,
        views: Views,
        bundle: DraftBundle,
        student: FloatClassifier | None = None,
        finder: FloatFinder | None = None,
    ) -> None:
        litert, onnx = (Model.load(bundle, engine=engine, trust_bundle=True) for engine in ("litert", "onnx"))
        ours, theirs = litert.masses, onnx.masses
        checks = _compare_classifiers(Classifier.load(student), ours, theirs, views) if student else {}
        if finder and ours.finder and theirs.finder:
            checks["finder"] = _compare_finders(
                finder, ours.finder, theirs.finder, load_whole_images(views, [HELD_OUT])
            )
        write_json(out / REPORT_FILE, checks)

        for name, check in checks.items():
            say(f"  {name}: correlation with float {check['correlation']:.4f}")
            if fault := find_fault(check, self.settings):
                raise ExportError(
                    f"verification failed: the int8 {name} {fault}. No bundle was published. The finished stages are "
                    f"kept, and the figures are in {out / REPORT_FILE}. {_NEXT_STEP[name.split()[0]]}, and run the "
                    "same command again"
                )
        shutil.copytree(bundle, out / PUBLISH / "bundle", ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        index = Bundle.open(bundle).index
        index.results["verification"] = checks
        seal_with_known_answers(out / PUBLISH / "bundle", index)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.examining_held_out(6)


def find_fault(check: dict[str, Any], settings: Settings) -> str | None:
    for key, engine in (("correlation", "LiteRT"), ("onnx_correlation", "ONNX Runtime")):
        if check[key] < settings.min_correlation:
            return f"correlates {check[key]:.3f} with the float one on {engine}, below {settings.min_correlation}"
    change = check.get("auc_change")
    if change and change["value"] < -settings.max_auc_drop and change["high"] < 0:
        return f"loses {-change['value']:.3f} AUC (95% interval {-change['high']:.3f} to {-change['low']:.3f})"
    return None


def _compare_classifiers(exact: Classifier, litert: MassTask, onnx: MassTask, views: Path) -> dict[str, dict[str, Any]]:
    """Without the head, which was fitted on these patients and would flatter the bundle."""
    lesions = without_crops(load_lesions(views, [HELD_OUT]))
    labels, patients = labels_of(lesions), [lesion.image.patient for lesion in lesions]
    floats, checks = logits_by_set(exact, lesions), {}
    sets = given_sets([lesion.descriptors for lesion in lesions])
    if not sets or exact.fusion.input_settings.branches in (
        "either",
        "image",
    ):  # the others never learned to do without
        sets.insert(0, "image")
    for set_name in progress(sets, "classifier"):
        asked = [(lesion, lesion.descriptors.only(DESCRIPTOR_SETS[set_name])) for lesion in lesions]
        wanted = floats[set_name]
        got, from_onnx = (
            np.array([model.features.features(lesion.image.view(), lesion.box, given).logit for lesion, given in asked])
            for model in (litert, onnx)
        )
        checks[f"classifier ({set_name})"] = {
            "correlation": _correlation(wanted, got),
            "onnx_correlation": _correlation(wanted, from_onnx),
            "float_auc": round(auc(labels, wanted), 4),
            "auc_change": auc_change(labels, got, wanted, patients),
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
