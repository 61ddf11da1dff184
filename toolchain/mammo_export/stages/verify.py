"""Load the bundle in the runtime, and compare it with the float networks on held-out patients."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from mammo_export.bundles.sealing import seal, seal_with_known_answers, version_of
from mammo_export.data.descriptor_sets import given_sets
from mammo_export.data.roles import HELD_OUT
from mammo_export.data.store import evenly, load_lesions, load_whole_images, without_crops
from mammo_export.evaluation.verification import Limits, Verification, faults
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.finder import load_finder
from mammo_export.networks.running import as_network
from mammo_export.outside.model import load_fed_model
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.workspace.contents import (
    ACCELERATORS,
    PUBLISH,
    REPORT_FILE,
    DraftBundle,
    FedModel,
    FloatClassifier,
    FloatFinder,
    Measurements,
    Views,
)
from mammo_export.workspace.errors import ExportError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.progress import say
from mammo_infer.analysis.model import Model
from mammo_infer.parts.bundle import Bundle

_MAX_LESIONS, _MAX_IMAGES = 1000, 100


class Verify(Stage[Limits]):
    """Compares the bundle's answers with its float networks' on held-out patients, and publishes it if they agree.

    It also publishes the bundle's twin for accelerators, whose card says how that one compared.
    """

    kind, makes, revision = "verify", Measurements, 2

    def run(
        self,
        out: Path,
        views: Views,
        bundle: DraftBundle,
        student: FloatClassifier | None = None,
        finder: FloatFinder | None = None,
        model: FedModel | None = None,
    ) -> None:
        verification, index = verification_of(views, bundle, student, finder, model), Bundle.open(bundle).index
        checks = index.results["verification"] = verification.checks(bundle) if verification.floats else {}
        write_json(out / REPORT_FILE, checks)
        for name, check in checks.items():
            if "correlation" in check:
                say(f"  {name}: correlation with float {check['correlation']:.4f}")
        if found := faults(checks, self.settings):
            remedy = "--float-share" if model else "`float_share` or `epochs` in the recipe's quantize stages"
            step = f"Raise {remedy}, and run the same command again"
            if not any("LiteRT" in each or "AUC" in each for each in found):
                step = "Only its ONNX copy differs, so one of its layers is converted wrongly"
            raise ExportError(
                f"verification failed: {found[0]}. No bundle was published. The finished stages are kept, and the "
                f"figures are in {out / REPORT_FILE}. {step}"
            )
        seal_with_known_answers(_copied(bundle, out / PUBLISH / "bundle"), index)

        if verification.floats and (bundle / ACCELERATORS).is_dir():
            twin = _copied(bundle / ACCELERATORS, _copied(bundle, out / PUBLISH / ACCELERATORS))
            index = structs.replace(index, version=version_of(index.recipe, index.parts, twin))
            kept = [
                file.stem for file in sorted(twin.glob("*.tflite")) if not (bundle / ACCELERATORS / file.name).exists()
            ]
            seal(twin, index)
            index.results["verification"] = checks = verification.checks(twin)
            index.results["accelerators"] = {"faults": (found := faults(checks, self.settings)), "unchanged": kept}
            seal_with_known_answers(twin, index)
            if found:
                say(f"  The twin for accelerators, which has no float layers to spare it, fails: {found[0]}")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.examining_held_out(10)


def _copied(source: Path, target: Path) -> Path:
    return Path(shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*", ACCELERATORS), dirs_exist_ok=True))


def verification_of(
    views: Path, bundle: Path, student: Path | None = None, finder: Path | None = None, model: Path | None = None
) -> Verification:
    task: Any = Model.load(bundle, trust_bundle=True).masses
    lesions, floats, sets = evenly(without_crops(load_lesions(views, [HELD_OUT])), _MAX_LESIONS), {}, []
    if student:
        classifier, sets = Classifier.load(student), given_sets([lesion.descriptors for lesion in lesions])
        if not sets or classifier.fusion.input_settings.branches in ("either", "image"):  # the others need some
            sets.insert(0, "image")
        floats["features"] = replace(task.features, network=as_network(classifier.whole()))
    if model:
        floats["features"], sets = load_fed_model(model), ["image"]
    if finder and task.finder:
        floats["finder"] = replace(task.finder, network=as_network(load_finder(finder), compiled=False))
    images = evenly(load_whole_images(views, [HELD_OUT]), _MAX_IMAGES) if task.finder else []
    return Verification(replace(task, **floats), set(floats), lesions, sets, images)
