"""LightGBM with one-side sampling (GOSS) on a source's embedding, tuned in folds of the training patients."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from pydantic import Field

from mammo_export.bundles.trees import REPEATABLE, export_trees
from mammo_export.data.folds import Folds, patient_folds
from mammo_export.optimizers.optimizer import Problem, search
from mammo_export.optimizers.table import OPTIMIZERS, OptimizerName
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.stages.shared import check_reads_the_selection
from mammo_export.training.embeddings import Embeddings
from mammo_export.workspace.contents import REPORT_FILE, TRIALS_FILE, BundlePart, Views
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import write_part
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import StageSettings
from mammo_infer.parts.heads.trees import NORMAL, tree_inputs

# The paper tunes the rate (here in tenths of its logarithm), the number of trees and their depth.
# The fourth, the fewest rows in a leaf, is what holds trees back on a small set.
_BOUNDS = [(-20, -5), (20, 300), (1, 6), (2, 60)]
_START = [-10, 100, 3, 5]


class Settings(StageSettings):
    trials: int = Field(30, ge=1)
    """How many settings of LightGBM are tried."""
    optimizer: OptimizerName = "tpe"
    """Any that `search-fusion` takes."""


@dataclass(frozen=True)
class _TwoClasses:
    inputs: np.ndarray
    labels: np.ndarray
    folds: Folds
    seed: int

    def fitted(self, point: np.ndarray, rows: np.ndarray | slice) -> lightgbm.Booster:
        parameters = {"objective": "binary", "data_sample_strategy": "goss", "max_bin": 63, "seed": self.seed}
        return lightgbm.train(
            parameters | REPEATABLE | _tuned(point), lightgbm.Dataset(self.inputs[rows], self.labels[rows])
        )

    def total_loss(self, point: np.ndarray) -> float:
        logits = np.zeros(len(self.labels))
        for seen, unseen in self.folds:
            logits[unseen] = self.fitted(point, seen).predict(self.inputs[unseen], raw_score=True)
        return float(np.logaddexp(0, np.where(self.labels, -logits, logits)).sum())


class TuneTrees(Stage[Settings]):
    """Tunes LightGBM on the whole embedding, for two or three classes, as the head."""

    kind, makes, revision = "tune-trees", BundlePart, 1
    slot = "head"

    def run(self, out: Path, views: Views, source: BundlePart, selection: BundlePart | None = None) -> None:
        settings = self.settings
        table = Embeddings.measure(views, source, selection, settings.seed)
        embedding = list(range(table.values.shape[1]))
        # A tree head's other inputs are constant here, so no tree asks for them.
        inputs = np.array([tree_inputs(each, embedding) for each in table.features()])
        tasks = {"": _TwoClasses(inputs, table.labels, table.folds, settings.seed)}
        if len(set(normal := table.normal[rows := table.labels == 0])) == 2:
            folds = patient_folds(table.patients[rows], normal, settings.seed)
            tasks[NORMAL] = _TwoClasses(inputs[rows], normal.astype(np.float32), folds, settings.seed)

        def fitness(point: np.ndarray) -> float:
            """Less the cross-entropy of the two classes, or of the three."""
            return -sum(task.total_loss(point) for task in tasks.values()) / len(inputs)

        optimizer = OPTIMIZERS[settings.optimizer](Problem(_BOUNDS, settings.trials, settings.seed, start=_START))
        history = search(optimizer, fitness, settings.trials, out / TRIALS_FILE)
        best, score = max(history, key=lambda tried: tried[1])
        files: dict[str, str] = {}
        for prefix, task in tasks.items():
            files |= export_trees(task.fitted(best, slice(None)), task.inputs, out, prefix)
        kind = "three-class-trees" if NORMAL in tasks else "trees"
        write_part(out, "head", {"kind": kind, "embedding": embedding, "logit_weight": 0, "files": files})
        write_json(out / REPORT_FILE, {"trees": _tuned(best), "trials": len(history)})
        say(f"  best {_tuned(best)}: cross-validated loss {-score:.3f}, from {-history[0][1]:.3f}")

    def check(self, recipe: Recipe) -> None:
        check_reads_the_selection(self, recipe)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return self.settings.trials * work.thousand_embeddings


def _tuned(point: np.ndarray) -> dict[str, Any]:
    rate, rounds, depth, rows = point.tolist()
    return {
        "learning_rate": round(10 ** (rate / 10), 4),
        "num_iterations": rounds,
        "max_depth": depth,
        "min_data": rows,
    }
