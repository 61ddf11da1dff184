"""Fit an RBF support vector machine on the embedding, with C and the kernel's width chosen by cross-validation."""

from pathlib import Path

import numpy as np
from pydantic import Field, PositiveFloat
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mammo_export.errors import ExportError
from mammo_export.export.parts import load_stage_part
from mammo_export.files import write_json
from mammo_export.heads.arrays import write_array_head
from mammo_export.heads.embeddings import Embeddings
from mammo_export.stage import REPORT_FILE, BundlePart, StageSettings, Views, say
from mammo_infer.heads.svm import SvmHead

_POWERS = [1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100]


class Settings(StageSettings):
    penalties: list[PositiveFloat] = Field(_POWERS, min_length=1)
    gammas: list[PositiveFloat] = Field(_POWERS, min_length=1)


def svm_pipeline() -> Pipeline:
    # Balanced, as the paper's sample was. Otherwise, with few cancers, "benign" for all is the most accurate.
    return Pipeline([("scaler", StandardScaler()), ("svm", SVC(class_weight="balanced"))])


def run(settings: Settings, out: Path, views: Views, source: BundlePart, selection: BundlePart | None = None) -> None:
    table = Embeddings.measure(views, source, selection, settings.seed)
    grid = {"svm__C": settings.penalties, "svm__gamma": settings.gammas}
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
