"""Select among the embedding's values, by an SVM's accuracy in folds of the training patients."""

from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field, PositiveInt, field_validator
from sklearn.model_selection import cross_val_score

from mammo_export.evaluation.statistics import auc
from mammo_export.export.parts import write_part
from mammo_export.files import write_json
from mammo_export.heads.embeddings import Embeddings
from mammo_export.heads.svm import svm_pipeline
from mammo_export.search.annealing import Annealing
from mammo_export.search.optimizer import search
from mammo_export.stage import REPORT_FILE, TRIALS_FILE, BundlePart, StageSettings, Views, say


class Settings(StageSettings):
    counts: tuple[PositiveInt, PositiveInt] = (10, 40)  # the fewest and the most to keep
    trials: int = Field(400, ge=1)
    temperature: float = Field(4, gt=0)
    decay: float = Field(0.9, gt=0, le=1)
    size_penalty: float = Field(0.01, ge=0)  # the accuracy that it costs to keep every value

    @field_validator("counts")
    @classmethod
    def _in_order(cls, counts: tuple[int, int]) -> tuple[int, int]:
        if counts[0] > counts[1]:
            raise ValueError("give the fewest and then the most")
        return counts


def run(settings: Settings, out: Path, views: Views, source: BundlePart) -> None:
    table = Embeddings.measure(views, source, None, settings.seed)
    ranking = np.argsort([-abs(auc(table.labels, column) - 0.5) for column in table.values.T], kind="stable")
    annealing = Annealing(ranking.tolist(), settings.counts, settings.seed, settings.temperature, settings.decay)
    history = search(annealing, partial(_fitness, table, settings.size_penalty), settings.trials, out / TRIALS_FILE)
    mask, score = max(history, key=lambda tried: tried[1])
    write_part(out, "selection", {"kind": "indices", "indices": np.flatnonzero(mask).tolist()})
    write_json(out / REPORT_FILE, {"fitness": score, "trials": len(history)})
    say(f"  kept {mask.sum()} of {len(mask)}: fitness {score:.3f}, from {history[0][1]:.3f}")


def _fitness(table: Embeddings, size_penalty: float, mask: np.ndarray) -> float:
    """One less the paper's cost, its Equation 1."""
    scores = cross_val_score(
        svm_pipeline(), table.values[:, mask], table.labels, cv=table.folds, scoring="balanced_accuracy"
    )
    return float(scores.mean() - size_penalty * mask.mean())
