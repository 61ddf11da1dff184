"""Select among the embedding's values, by a classifier's accuracy in folds of the training patients."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, PositiveInt, field_validator
from sklearn.model_selection import cross_val_score

from mammo_export.metrics.statistics import auc
from mammo_export.optimizers.annealing import Annealing
from mammo_export.optimizers.grey_wolf import MODIFICATIONS, GreyWolves, Modification
from mammo_export.optimizers.optimizer import Optimizer, Problem, search
from mammo_export.optimizers.table import OPTIMIZERS, known_optimizer
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.training.embeddings import Embeddings
from mammo_export.training.pipelines import linear_pipeline, svm_pipeline
from mammo_export.workspace.contents import REPORT_FILE, TRIALS_FILE, BundlePart, Views
from mammo_export.workspace.errors import RecipeError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import write_part
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import Added, StageSettings


class Settings(StageSettings):
    counts: tuple[PositiveInt, PositiveInt] = (10, 40)
    """The fewest and the most values that annealing keeps. Other optimizers keep any number."""
    trials: int = Field(400, ge=1)
    """How many subsets are tried."""
    temperature: float = Field(4, gt=0)
    """Annealing's first temperature."""
    decay: float = Field(0.9, gt=0, le=1)
    """What that is multiplied by, every ten trials."""
    size_penalty: float = Field(0.01, ge=0)
    """The accuracy that it costs to keep every value."""
    optimizer: Added[Annotated[str, AfterValidator(partial(known_optimizer, also=["annealing"]))]] = "annealing"
    """`annealing`, or any that `search-fusion` takes."""
    population: Added[int] = Field(5, ge=2)
    """The size of a swarm."""
    modifications: Added[list[Modification]] = list(MODIFICATIONS)
    """Those of `mgwo`'s that apply."""
    judge: Added[Literal["svm", "linear"]] = "svm"
    """The classifier that scores a subset."""

    @field_validator("counts")
    @classmethod
    def _in_order(cls, counts: tuple[int, int]) -> tuple[int, int]:
        if counts[0] > counts[1]:
            raise ValueError("give the fewest and then the most")
        return counts

    def build_optimizer(self, table: Embeddings) -> Optimizer:
        problem = Problem([(0, 1)] * table.values.shape[1], self.trials, self.seed, self.population)
        if self.optimizer == "mgwo":
            return GreyWolves(problem, self.modifications)
        if self.optimizer != "annealing":
            return OPTIMIZERS[self.optimizer](problem)
        ranking = np.argsort([-abs(auc(table.labels, column) - 0.5) for column in table.values.T], kind="stable")
        return Annealing(problem, ranking.tolist(), self.counts, self.temperature, self.decay)


class SelectFeatures(Stage[Settings]):
    """Searches for the values of an embedding that a head should get."""

    kind, makes, revision = "select-features", BundlePart, 1
    slot = "selection"

    def run(self, out: Path, views: Views, source: BundlePart) -> None:
        settings = self.settings
        table = Embeddings.measure(views, source, None, settings.seed)
        fitness = partial(_fitness, table, settings)
        history = search(settings.build_optimizer(table), fitness, settings.trials, out / TRIALS_FILE)
        mask, score = max(history, key=lambda tried: tried[1])
        write_part(out, "selection", {"kind": "indices", "indices": np.flatnonzero(mask).tolist()})
        write_json(out / REPORT_FILE, {"fitness": score, "trials": len(history), "kept": int(mask.sum())})
        say(f"  kept {mask.sum()} of {len(mask)}: fitness {score:.3f}, from {history[0][1]:.3f}")

    def check(self, recipe: Recipe) -> None:
        if "modifications" in self.settings.model_fields_set and self.settings.optimizer != "mgwo":
            raise RecipeError("`modifications` belong to the optimizer 'mgwo'")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.fitting_svms(self.settings.trials)


def _fitness(table: Embeddings, settings: Settings, mask: np.ndarray) -> float:
    """The annealing paper's Equation 1 and the grey-wolf paper's Equation 21 are costs of this form."""
    if not mask.any():
        return -1 - settings.size_penalty
    judge = linear_pipeline() if settings.judge == "linear" else svm_pipeline()
    values = table.values[:, mask > 0]
    scores = cross_val_score(judge, values, table.labels, cv=table.folds, scoring="balanced_accuracy")
    return float(scores.mean() - settings.size_penalty * mask.mean())
