"""Fit an RBF support vector machine on the embedding, with C and the kernel's width chosen by cross-validation."""

from pathlib import Path

import numpy as np
from pydantic import Field, PositiveFloat
from sklearn.model_selection import GridSearchCV

from mammo_export.bundles.arrays import write_array_head
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.stages.shared import check_reads_the_selection
from mammo_export.training.embeddings import Embeddings
from mammo_export.training.pipelines import svm_pipeline
from mammo_export.workspace.contents import REPORT_FILE, BundlePart, Views
from mammo_export.workspace.errors import ExportError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import load_stage_part
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import StageSettings
from mammo_infer.parts.heads.svm import SvmHead

_POWERS = [1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100]


class Settings(StageSettings):
    penalties: list[PositiveFloat] = Field(_POWERS, min_length=1)
    """The values of C to try."""
    gammas: list[PositiveFloat] = Field(_POWERS, min_length=1)
    """The values of the kernel's gamma to try."""


class FitSvm(Stage[Settings]):
    """Fits a support vector machine on the embedding, as the head."""

    kind, makes, revision = "fit-svm", BundlePart, 1
    slot = "head"

    def run(self, out: Path, views: Views, source: BundlePart, selection: BundlePart | None = None) -> None:
        table = Embeddings.measure(views, source, selection, self.settings.seed)
        grid = {"svm__C": self.settings.penalties, "svm__gamma": self.settings.gammas}
        tuned = GridSearchCV(svm_pipeline(), grid, scoring="balanced_accuracy", cv=table.folds)
        tuned.fit(table.values, table.labels)
        scaler, svm = tuned.best_estimator_
        vectors = svm.support_vectors_.round(6)
        head = SvmHead(scaler.mean_, scaler.scale_, vectors, svm.dual_coef_[0], svm.gamma, svm.intercept_[0])
        write_array_head(out, "svm", head)

        got = list(map(load_stage_part(out).logit, table.features()))
        if not np.allclose(got, tuned.decision_function(table.values), atol=1e-3):
            raise ExportError("the runtime's SVM disagrees with scikit-learn; install the versions in uv.lock")
        write_json(out / REPORT_FILE, {"svm": {"penalty": svm.C, "gamma": svm.gamma, "vectors": len(svm.support_)}})
        say(f"  C {svm.C:g}, gamma {svm.gamma:g}: cross-validated balanced accuracy {tuned.best_score_:.3f}")

    def check(self, recipe: Recipe) -> None:
        check_reads_the_selection(self, recipe)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.fitting_svms(len(self.settings.penalties) * len(self.settings.gammas))
