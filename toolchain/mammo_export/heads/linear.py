"""Fit a network's last layer again, on the selected part of its embedding."""

from pathlib import Path

from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from mammo_export.heads.arrays import write_array_head
from mammo_export.heads.embeddings import Embeddings
from mammo_export.stage import BundlePart, StageSettings, Views
from mammo_infer.heads.linear import LinearHead


class Settings(StageSettings):
    pass


def linear_pipeline() -> Pipeline:
    # Least squares has a closed form, which a search can afford. Hundreds of alike values need a firm penalty.
    return Pipeline([("scaler", StandardScaler()), ("ridge", RidgeClassifier(1000, class_weight="balanced"))])


def run(settings: Settings, out: Path, views: Views, source: BundlePart, selection: BundlePart | None = None) -> None:
    table = Embeddings.measure(views, source, selection, settings.seed)
    scaler, ridge = linear_pipeline().fit(table.values, table.labels)
    # Its targets are -1 and 1. Near the boundary, twice that is the logit.
    head = LinearHead(scaler.mean_, 2 * ridge.coef_.ravel() / scaler.scale_, 2 * ridge.intercept_[0])
    write_array_head(out, "linear", head)
