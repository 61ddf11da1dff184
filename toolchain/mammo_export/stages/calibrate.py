"""Fit probabilities, thresholds and the finder's cut-off on held-out patients."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs, to_builtins

from mammo_export.bundles.base import base_model
from mammo_export.bundles.trees import cross_fitted_heads
from mammo_export.data.descriptor_sets import in_each_set
from mammo_export.data.plain_tissue import plain_boxes
from mammo_export.data.roles import HELD_OUT
from mammo_export.data.store import Lesion, StoredImage, calibration_lesions, labels_of, load_images
from mammo_export.data.views import calibration_images
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.stages.shared import check_reads_the_selection
from mammo_export.training.image_calibration import ModelsByPatient, calibrate_images
from mammo_export.training.scales import CalibrationSettings, normal_scale, specificities
from mammo_export.workspace.contents import REPORT_FILE, Base, BundlePart, FoldPool, Views
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import draft_model, read_part, write_part
from mammo_export.workspace.pool import by_fold
from mammo_export.workspace.progress import progress, say
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.calibration import DIGITS, Calibration, Scale
from mammo_infer.parts.dense_finder import DenseFinder
from mammo_infer.parts.imported import ImportedNetwork
from mammo_infer.tasks.masses import MassTask

_MAX_PLAIN = 300


class Calibrate(Stage[CalibrationSettings]):
    """Fits the probabilities, the thresholds and the finder's cut-off, on held-out patients."""

    kind, makes, revision = "calibrate", BundlePart, 3

    def run(
        self,
        out: Path,
        views: Views,
        network: BundlePart,
        selection: BundlePart | None = None,
        head: BundlePart | None = None,
        finder: BundlePart | None = None,
        base: Base | None = None,
        folds: FoldPool | None = None,
    ) -> None:
        heads = cross_fitted_heads(head) if head else {}
        models: dict[str, MassTask] = {}
        lesions = []
        sets = by_fold(folds, views=views, network=network, selection=selection, head=head, finder=finder)
        for inputs in sets:
            model, held_out = draft_model(*inputs.values()).masses, load_images(inputs["views"], [HELD_OUT])
            models |= {each.patient: replace(model, head=heads.get(each.patient, model.head)) for each in held_out}
            lesions += calibration_lesions(held_out)

        # A mass's probability assumes that it is a mass, which a mark on a normal breast is not.
        masses = [each for each in lesions if each.normal or each.image.label != "normal"]
        calibration, spared = _for_masses(self.settings, masses if not labels_of(masses).all() else lesions, models)
        report: dict[str, Any] = {"spared": spared}
        if model.view.whole:
            calibration = structs.replace(calibration, image=calibration.mass, normal_image=calibration.normal_mass)
        elif model.finder:
            before = base_model(base).masses.calibration if base else None
            pooled = self.settings.pooled and isinstance(model.finder, DenseFinder)
            if base and before and finder:
                # If only the classifier has learned from the new data, it has to judge the image.
                pooled &= before.pooled and (_is_kept(network, base) or not _is_kept(finder, base))
            # A finder that every fold shares has seen all but the split's own held-out patients.
            unseen = [views] if sets[0]["finder"] == finder else [inputs["views"] for inputs in sets]
            images = [image for each in unseen for image in calibration_images(each)]
            calibration, report = calibrate_images(
                self.settings,
                structs.replace(calibration, pooled=pooled),
                before.min_score if before else None,
                images,
                models,
            )
            report["spared"] |= spared | _plain_tissue(self.settings, calibration, images, models)
        write_json(out / REPORT_FILE, report)
        kind = "three-class-platt" if calibration.normal_mass or calibration.normal_image else "platt"
        fields = {name: value for name, value in to_builtins(calibration).items() if value is not None}
        write_part(out, "calibration", {"kind": kind, **fields})

    def check(self, recipe: Recipe) -> None:
        check_reads_the_selection(self, recipe)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.examining_held_out(4, pooled="folds" in self.inputs)


def _is_kept(part: Path, base: Path) -> bool:
    ours = read_part(part)
    return "tflite" not in ours.files or ours.read("tflite") == read_part(base / ours.slot).read("tflite")


def _for_masses(
    settings: CalibrationSettings, lesions: list[Lesion], models: ModelsByPatient
) -> tuple[Calibration, dict[str, Any]]:
    """And what its thresholds spare."""
    rng = np.random.default_rng(settings.seed)
    alone, described, normal = [], [], []
    for lesion in progress(lesions, "masses"):
        model, view = models[lesion.image.patient], lesion.image.view()
        survey = None if lesion.image.is_crop else model.survey(view)
        features = model.features_of(view, lesion.box, NO_DESCRIPTORS, survey)
        alone.append((lesion.malignant, model.corrected(features)))
        if (normal_logit := model.normal_logit(features)) is not None:
            normal.append((lesion.image.patient, "normal" if lesion.normal else lesion.image.label, normal_logit))
        sets = [given for given in in_each_set(lesion.descriptors, rng).values() if given.describe_the_mass]
        if isinstance(model.features, ImportedNetwork):  # it can't see them, so they must change nothing
            continue
        described += [
            (lesion.malignant, model.logit(view, lesion.box, given, survey))
            for given in filter(model.can_judge_with, sets)
        ]

    has_both_classes = len({malignant for malignant, _ in described}) > 1
    if model.needs and not has_both_classes:
        raise DataError(
            f"this classifier needs a mass's descriptors ({model.needs}), so it is calibrated on rows that have them; "
            "add those columns, for both malignant masses and others"
        )
    for_normals = normal_scale(normal)
    if normal and not for_normals:
        say("  too few held-out patients are normal or benign, so the share between those two is not calibrated")
    calibration = Calibration(
        settings.scale(*np.array(alone).T),
        settings.scale(*np.array(described if has_both_classes else alone).T),
        malignant_share=round(float(labels_of(lesions).mean()), DIGITS),
        normal_mass=for_normals or (Scale() if normal else None),
    )
    spared = {} if model.needs else {"masses": _spared(calibration.mass, alone)}
    if has_both_classes:
        spared["described_masses"] = _spared(calibration.described_mass, described) | {"count": None}
    return calibration, spared


def _plain_tissue(
    settings: CalibrationSettings, calibration: Calibration, images: list[StoredImage], models: ModelsByPatient
) -> dict[str, Any]:
    """It sets nothing, and its boxes are others than those that a head learned from."""
    boxes = list(plain_boxes(images, min(1, _MAX_PLAIN / len(images)), np.random.default_rng([settings.seed, 1])))
    rows = [
        (False, model.logit(images[number].view(), box, NO_DESCRIPTORS))
        for number, box in boxes
        if not (model := models[images[number].patient]).needs
    ]
    return {"plain_tissue": _spared(calibration.mass, rows)} if rows else {}


def _spared(scale: Scale, rows: list[tuple[bool, float]]) -> dict[str, Any]:
    logits = np.array([logit for malignant, logit in rows if not malignant])
    return {"count": len(logits), "specificity": specificities(scale, logits)}
