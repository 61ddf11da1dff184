"""Fit the LightGBM head on what the int8 network says of patients that it never saw."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from pydantic import Field

from mammo_export.bundles.trees import FOLDS_FILE, REPEATABLE, cross_fitted_heads, export_trees, portable_trees
from mammo_export.data.descriptor_sets import DESCRIPTOR_SETS, given_sets, in_each_set
from mammo_export.data.folds import patient_folds
from mammo_export.data.roles import HELD_OUT
from mammo_export.data.store import labels_of, load_lesions, without_crops
from mammo_export.metrics.statistics import auc_estimate, auc_gain, platt
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.stages.shared import check_reads_the_selection
from mammo_export.workspace.contents import REPORT_FILE, BundlePart, FoldPool, Views
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import load_stage_part, write_part
from mammo_export.workspace.pool import by_fold
from mammo_export.workspace.progress import progress, say
from mammo_export.workspace.settings import StageSettings
from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.parts.classifier import Features
from mammo_infer.parts.heads.trees import tree_inputs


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


class FitTrees(Stage[Settings]):
    """Fits small trees that correct the network's logit, on held-out patients, as the head. It takes no selection."""

    kind, makes, revision = "fit-trees", BundlePart, 2
    slot = "head"

    def run(self, out: Path, views: Views, network: BundlePart, folds: FoldPool | None = None) -> None:
        settings = self.settings
        lesions, sources = [], []
        for inputs_of_fold in by_fold(folds, views=views, network=network):
            held_out = load_lesions(inputs_of_fold["views"], [HELD_OUT])
            lesions += held_out
            sources += [load_stage_part(inputs_of_fold["network"])] * len(held_out)
        rng = np.random.default_rng(settings.seed)
        rows = [
            (lesion, set_name, given)
            for lesion in lesions
            for set_name, given in in_each_set(lesion.descriptors, rng).items()
        ]

        @lru_cache(len(DESCRIPTOR_SETS) + 1)  # a lesion with no descriptors is the same in all of its rows
        def features_of(number: int, given: Descriptors) -> Features:
            return sources[number].features(lesions[number].image.view(), lesions[number].box, given)

        numbers = {id(lesion): number for number, lesion in enumerate(lesions)}
        features = [
            features_of(numbers[id(lesion)], given) for lesion, _, given in progress(rows, "running the network")
        ]
        labels = labels_of([lesion for lesion, _, _ in rows])
        patients = np.array([lesion.image.patient for lesion, _, _ in rows])

        # Chosen without the labels, which the cross-validation below would otherwise see twice.
        spread = np.std([each.embedding for each in features], axis=0)
        # Two folds' networks mean different things by the same value of their embeddings.
        embedding = [] if folds else sorted(np.argsort(-spread)[: settings.embedding_values].tolist())
        inputs = np.array([tree_inputs(each, embedding) for each in features])
        logits = np.array([each.logit for each in features])
        weight, _ = platt(labels, logits)  # so that the trees are not spent on the network's overconfidence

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
        dataset = lightgbm.Dataset(inputs, labels, init_score=weight * logits, params=parameters, free_raw_data=False)
        splits = patient_folds(patients.tolist(), labels, settings.seed)
        curves: dict[str, Any] = lightgbm.cv(
            parameters, dataset, settings.max_rounds, folds=splits, return_cvbooster=True
        )
        rounds = int(np.argmin(curves["valid binary_logloss-mean"])) + 1
        booster = lightgbm.train(parameters, dataset, rounds)

        files = export_trees(booster, inputs, out)
        write_part(out, "head", {"kind": "trees", "embedding": embedding, "logit_weight": weight, "files": files})

        fold_heads = [
            {"patients": sorted(set(patients[unseen].tolist())), "trees": portable_trees(fitted)[:rounds]}
            for (_, unseen), fitted in zip(splits, curves["cvbooster"].boosters, strict=True)
        ]
        write_json(out / FOLDS_FILE, fold_heads)
        heads = cross_fitted_heads(out)
        corrected = np.array([heads[patient].logit(each) for patient, each in zip(patients, features, strict=True)])
        counted = set(map(id, without_crops(lesions)))
        report = {}
        for name in ["image", *given_sets([lesion.descriptors for lesion in lesions])]:
            kept = np.array([set_name == name and id(lesion) in counted for lesion, set_name, _ in rows])
            report[name] = {
                "network_auc": auc_estimate(labels[kept], logits[kept], patients[kept]),
                "gain": auc_gain(labels[kept], corrected[kept], logits[kept], patients[kept]),
            }
        write_json(out / REPORT_FILE, {"rounds": rounds, "held_out": report})
        gains = (f"{name} {figures['gain']['value']:+.3f}" for name, figures in report.items() if figures["gain"])
        say(f"  {rounds} rounds; cross-validated change in AUC: {', '.join(gains)}")

    def check(self, recipe: Recipe) -> None:
        check_reads_the_selection(self, recipe)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.examining_held_out(2, pooled="folds" in self.inputs)
