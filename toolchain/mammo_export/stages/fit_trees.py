"""Fit the LightGBM head on what the int8 network says of patients that it never saw."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from pydantic import Field

from mammo_export.bundles.trees import (
    FOLDS_FILE,
    REPEATABLE,
    cross_fitted_heads,
    export_trees,
    portable_trees,
    tree_head,
)
from mammo_export.data.descriptor_sets import given_sets, in_each_set
from mammo_export.data.folds import patient_folds
from mammo_export.data.plain_tissue import plain_boxes
from mammo_export.data.roles import HELD_OUT
from mammo_export.data.store import Lesion, labels_of, load_images, without_crops
from mammo_export.metrics.statistics import auc_estimate, auc_gain, platt
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.stages.shared import check_reads_the_selection
from mammo_export.training.blends import fit_blends
from mammo_export.workspace.contents import REPORT_FILE, BundlePart, FoldPool, Views
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import load_stage_part, read_part, write_part
from mammo_export.workspace.pool import by_fold
from mammo_export.workspace.progress import progress, say
from mammo_export.workspace.settings import Added, StageSettings
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.classifier import Features
from mammo_infer.parts.dense_finder import DenseFinder
from mammo_infer.parts.heads.context import ContextHead
from mammo_infer.parts.heads.trees import TreeHead

_EXTRA = "for training only"


class Settings(StageSettings):
    embedding_values: int = Field(4, ge=0)
    """How many values of the embedding the trees get. With folds, they get none."""
    max_rounds: int = Field(300, ge=1)
    """The most trees. Cross-validation chooses the number."""
    learning_rate: float = Field(0.03, gt=0)
    """The weight of each tree."""
    leaves: int = Field(4, ge=2)
    """The most leaves on a tree."""
    min_rows_in_leaf: int = Field(80, ge=1)
    """The fewest rows in a leaf. A lesion is several rows: one for each set of descriptors."""
    plain: Added[float] = Field(0, ge=0, le=10)
    """With a dense `finder`, how many boxes on plain tissue it also learns from, for each image."""


class _Row(NamedTuple):
    lesion: Lesion
    set_name: str
    features: Features


class FitTrees(Stage[Settings]):
    """Fits small trees that correct the network's logit, on held-out patients, as the head. It takes no selection.

    With a dense `finder` that never saw those patients, the head also weighs that finder's scores, the box's position
    and the other marks.
    """

    kind, makes, revision = "fit-trees", BundlePart, 2
    slot = "head"

    def run(
        self,
        out: Path,
        views: Views,
        network: BundlePart,
        finder: BundlePart | None = None,
        folds: FoldPool | None = None,
    ) -> None:
        settings, sets = self.settings, by_fold(folds, views=views, network=network, finder=finder)
        # A finder that every fold shares has seen most of the folds' patients, and the head would trust it too far.
        in_context = bool(
            finder and read_part(finder).kind == DenseFinder.kind and not (folds and sets[0]["finder"] == finder)
        )
        rng = np.random.default_rng(settings.seed)
        rows = [row for inputs in sets for row in _rows(inputs, in_context, settings.plain, rng)]
        if in_context and all(row.features.surroundings for row in rows):  # the trees must know what to do without
            rows += [_Row(row.lesion, _EXTRA, replace(row.features, surroundings=None, size=np.nan)) for row in rows]
        features, labels = [row.features for row in rows], labels_of([row.lesion for row in rows])
        patients = np.array([row.lesion.image.patient for row in rows])
        splits = patient_folds(patients.tolist(), labels, settings.seed)

        # Chosen without the labels, which the cross-validation below would otherwise see twice.
        spread = np.std([each.embedding for each in features], axis=0)
        # Two folds' networks mean different things by the same value of their embeddings.
        spec: dict[str, Any] = {
            "embedding": [] if folds else sorted(np.argsort(-spread)[: settings.embedding_values].tolist())
        }
        if in_context:
            spec |= {"kind": ContextHead.kind, "blends": fit_blends(features, labels)}
        else:  # scaled, so that the trees are not spent on the network's overconfidence
            spec |= {"kind": "trees", "logit_weight": platt(labels, np.array([each.logit for each in features]))[0]}
        bare = tree_head(spec, [])
        inputs = np.array(list(map(bare.inputs, features)))

        parameters = {
            "objective": "binary",
            "learning_rate": settings.learning_rate,
            "num_leaves": settings.leaves,
            "min_data_in_leaf": settings.min_rows_in_leaf,
            "lambda_l2": 20,
            "feature_fraction": 0.5,
            "feature_pre_filter": False,
            "seed": settings.seed,
            **REPEATABLE,
        }
        start = np.array(list(map(bare.logit, features)))
        dataset = lightgbm.Dataset(inputs, labels, init_score=start, params=parameters, free_raw_data=False)
        curves: dict[str, Any] = lightgbm.cv(
            parameters, dataset, settings.max_rounds, folds=splits, return_cvbooster=True
        )
        rounds = int(np.argmin(curves["valid binary_logloss-mean"])) + 1
        write_part(
            out, "head", spec | {"files": export_trees(lightgbm.train(parameters, dataset, rounds), inputs, out)}
        )

        fold_heads = [
            {"patients": sorted(set(patients[unseen].tolist())), "trees": portable_trees(fitted)[:rounds]}
            | ({"blends": fit_blends([features[row] for row in seen], labels[seen])} if in_context else {})
            for (seen, unseen), fitted in zip(splits, curves["cvbooster"].boosters, strict=True)
        ]
        write_json(out / FOLDS_FILE, fold_heads)
        report = _gains(rows, cross_fitted_heads(out))
        write_json(out / REPORT_FILE, {"rounds": rounds, "held_out": report})
        gains = (f"{name} {figures['gain']['value']:+.3f}" for name, figures in report.items() if figures["gain"])
        say(f"  {rounds} rounds; cross-validated change in AUC: {', '.join(gains)}")

    def check(self, recipe: Recipe) -> None:
        check_reads_the_selection(self, recipe)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.examining_held_out(2, pooled="folds" in self.inputs)


def _rows(inputs: dict[str, Path], in_context: bool, plain: float, rng: np.random.Generator) -> Iterator[_Row]:
    images, source = load_images(inputs["views"], [HELD_OUT]), load_stage_part(inputs["network"])
    finder = load_stage_part(inputs["finder"]) if in_context else None
    tissue = list(plain_boxes(images, plain, rng)) if finder else []
    for number, image in enumerate(progress(images, "running the networks")):
        view = image.view()
        survey = finder.survey(view) if finder and not image.is_crop else None
        asked = [(lesion, in_each_set(lesion.descriptors, rng)) for lesion in image.lesions]
        asked += [
            (Lesion(image, box, False, NO_DESCRIPTORS), {_EXTRA: NO_DESCRIPTORS}) for at, box in tissue if at == number
        ]
        for lesion, sets in asked:
            around = survey and survey.around(lesion.box)
            seen = {given: source.features(view, lesion.box, given) for given in set(sets.values())}
            yield from (_Row(lesion, name, replace(seen[given], surroundings=around)) for name, given in sets.items())


def _gains(rows: list[_Row], heads: dict[str, TreeHead]) -> dict[str, Any]:
    """For each set of descriptors, over each lesion once."""
    lesions = [row.lesion for row in rows if row.set_name != _EXTRA]
    counted, report = set(map(id, without_crops(lesions))), {}
    for name in ["image", *given_sets([lesion.descriptors for lesion in lesions])]:
        kept = [row for row in rows if row.set_name == name and id(row.lesion) in counted]
        labels, patients = labels_of([row.lesion for row in kept]), np.array([row.lesion.image.patient for row in kept])
        logits = np.array([row.features.logit for row in kept])
        corrected = np.array([heads[row.lesion.image.patient].logit(row.features) for row in kept])
        report[name] = {
            "network_auc": auc_estimate(labels, logits, patients),
            "gain": auc_gain(labels, corrected, logits, patients),
        }
    return report
