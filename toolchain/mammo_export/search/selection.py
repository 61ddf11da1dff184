"""Select among the embedding's values, by a classifier's accuracy in folds of the training patients."""

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt, field_validator
from sklearn.model_selection import cross_val_score

from mammo_export.errors import RecipeError
from mammo_export.evaluation.statistics import auc
from mammo_export.export.parts import write_part
from mammo_export.files import write_json
from mammo_export.heads.embeddings import Embeddings
from mammo_export.heads.linear import linear_pipeline
from mammo_export.heads.svm import svm_pipeline
from mammo_export.search.annealing import Annealing
from mammo_export.search.grey_wolf import GreyWolves, Modification
from mammo_export.search.optimizer import Optimizer, Problem, search
from mammo_export.search.optimizers import OPTIMIZERS, OptimizerName
from mammo_export.stage import REPORT_FILE, TRIALS_FILE, BundlePart, StageSettings, Views, say


class Settings(StageSettings):
    counts: tuple[PositiveInt, PositiveInt] = (10, 40)  # the fewest and the most to keep
    trials: int = Field(400, ge=1)
    temperature: float = Field(4, gt=0)
    decay: float = Field(0.9, gt=0, le=1)
    size_penalty: float = Field(0.01, ge=0)  # the accuracy that it costs to keep every value
    optimizer: OptimizerName | None = None  # instead of annealing, and with any number of values
    population: int | None = Field(None, ge=2)
    modifications: list[Modification] | None = None
    judge: Literal["svm", "linear"] | None = None

    @field_validator("counts")
    @classmethod
    def _in_order(cls, counts: tuple[int, int]) -> tuple[int, int]:
        if counts[0] > counts[1]:
            raise ValueError("give the fewest and then the most")
        return counts

    def check_inputs(self, roles: set[str]) -> None:
        if self.modifications is not None and self.optimizer != "mgwo":
            raise RecipeError("`modifications` belong to the optimizer 'mgwo'")

    def build_optimizer(self, table: Embeddings) -> Optimizer:
        problem = Problem([(0, 1)] * table.values.shape[1], self.trials, self.seed, self.population or 5)
        if self.modifications is not None:
            return GreyWolves(problem, self.modifications)
        if self.optimizer:
            return OPTIMIZERS[self.optimizer](problem)
        ranking = np.argsort([-abs(auc(table.labels, column) - 0.5) for column in table.values.T], kind="stable")
        return Annealing(problem, ranking.tolist(), self.counts, self.temperature, self.decay)


def run(settings: Settings, out: Path, views: Views, source: BundlePart) -> None:
    table = Embeddings.measure(views, source, None, settings.seed)
    fitness = partial(_fitness, table, settings)
    history = search(settings.build_optimizer(table), fitness, settings.trials, out / TRIALS_FILE)
    mask, score = max(history, key=lambda tried: tried[1])
    write_part(out, "selection", {"kind": "indices", "indices": np.flatnonzero(mask).tolist()})
    write_json(out / REPORT_FILE, {"fitness": score, "trials": len(history), "kept": int(mask.sum())})
    say(f"  kept {mask.sum()} of {len(mask)}: fitness {score:.3f}, from {history[0][1]:.3f}")


def _fitness(table: Embeddings, settings: Settings, mask: np.ndarray) -> float:
    """The annealing paper's Equation 1 and the grey-wolf paper's Equation 21 are costs of this form."""
    if not mask.any():
        return -1 - settings.size_penalty
    judge = linear_pipeline() if settings.judge == "linear" else svm_pipeline()
    values = table.values[:, mask > 0]
    scores = cross_val_score(judge, values, table.labels, cv=table.folds, scoring="balanced_accuracy")
    return float(scores.mean() - settings.size_penalty * mask.mean())
