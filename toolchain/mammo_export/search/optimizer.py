"""The interface of every optimizer: ask for a point, tell its fitness."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from mammo_export.files import read_json, write_json
from mammo_export.stage import progress


class Optimizer(Protocol):
    """Maximizes. What it asks depends only on its seed and on what it was told."""

    def ask(self) -> np.ndarray: ...

    def tell(self, fitness: float) -> None: ...


def search(
    optimizer: Optimizer, fitness: Callable[[np.ndarray], float], trials: int, log: Path
) -> list[tuple[np.ndarray, float]]:
    """Every point and its fitness. An interrupted search resumes by being told the logged results again."""
    scores: list[float] = read_json(log) if log.exists() else []
    history = []
    for trial in progress(range(trials), "searching"):
        point = optimizer.ask()
        if trial == len(scores):
            scores.append(fitness(point))
            write_json(log, scores)
        optimizer.tell(scores[trial])
        history.append((point, scores[trial]))
    return history
