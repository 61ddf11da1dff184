"""Fit a network's last layer again, on the selected part of its embedding."""

from pathlib import Path

from mammo_export.bundles.arrays import write_array_head
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.stages.shared import check_reads_the_selection
from mammo_export.training.embeddings import Embeddings
from mammo_export.training.pipelines import linear_pipeline
from mammo_export.workspace.contents import BundlePart, Views
from mammo_export.workspace.settings import StageSettings
from mammo_infer.parts.heads.linear import LinearHead


class FitLinear(Stage[StageSettings]):
    """Fits a linear classifier on the embedding, as the head."""

    kind, makes, revision = "fit-linear", BundlePart, 1
    slot = "head"

    def run(self, out: Path, views: Views, source: BundlePart, selection: BundlePart | None = None) -> None:
        table = Embeddings.measure(views, source, selection, self.settings.seed)
        scaler, ridge = linear_pipeline().fit(table.values, table.labels)
        # Its targets are -1 and 1. Near the boundary, twice that is the logit.
        head = LinearHead(scaler.mean_, 2 * ridge.coef_.ravel() / scaler.scale_, 2 * ridge.intercept_[0])
        write_array_head(out, "linear", head)

    def check(self, recipe: Recipe) -> None:
        check_reads_the_selection(self, recipe)
