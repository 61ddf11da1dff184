"""The interface of every optimizer: ask for a point, tell its fitness."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from mammo_export.workspace.files import read_json, write_json
from mammo_export.workspace.parallel import idle_cores, result_of, submit
from mammo_export.workspace.progress import progress


@dataclass(frozen=True)
class Problem:
    """Whole numbers between `bounds`, both ends included. A subset is a point whose bounds are all (0, 1)."""

    bounds: Sequence[tuple[int, int]]
    trials: int
    seed: int
    population: int = 5
    start: Sequence[int] | None = None

    @property
    def low(self) -> np.ndarray:
        return np.array(self.bounds)[:, 0]

    @property
    def high(self) -> np.ndarray:
        return np.array(self.bounds)[:, 1]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.low, self.high, len(self.bounds), endpoint=True)

    def first(self) -> np.ndarray | None:
        return None if self.start is None else np.clip(self.start, self.low, self.high)

    def positions(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """A first population, for a swarm that moves freely between -1 and 1."""
        positions = rng.uniform(-1, 1, (count, len(self.bounds)))
        if (first := self.first()) is not None:
            positions[0] = 2 * (first - self.low + 0.5) / (self.high - self.low + 1) - 1
        return positions

    def point_at(self, position: np.ndarray) -> np.ndarray:
        return np.minimum(self.low + ((position + 1) / 2 * (self.high - self.low + 1)).astype(int), self.high)


class Optimizer(Protocol):
    """Maximizes. What it asks depends only on its seed and on what it was told."""

    def ask(self) -> np.ndarray: ...

    def tell(self, fitness: float) -> None: ...


def search(
    optimizer: Optimizer, fitness: Callable[[np.ndarray], float], trials: int, log: Path
) -> list[tuple[np.ndarray, float]]:
    """Every point and its fitness. An interrupted search resumes by being told the logged results again."""
    scores: list[float] = read_json(log) if log.exists() else []
    started: dict[bytes, Future[float]] = {}
    history = []
    for trial in progress(range(trials), "searching"):
        point = optimizer.ask()
        if trial == len(scores):
            ahead = _likely_next(optimizer, min(scores, default=0), min(idle_cores(), trials - trial - 1))
            for each in (point, *ahead):
                if each.tobytes() not in started:
                    started[each.tobytes()] = submit(partial(fitness, each))
            scores.append(result_of(started[point.tobytes()]))
            write_json(log, scores)
        optimizer.tell(scores[trial])
        history.append((point, scores[trial]))
    return history


def _likely_next(optimizer: Optimizer, poor: float, count: int) -> list[np.ndarray]:
    """What it will ask if the coming trials bring nothing better, as most don't.

    Idle workers try those early. A wrong guess costs only their time, so a cluster changes no result.
    """
    twin, points = deepcopy(optimizer) if count else optimizer, []
    for _ in range(count):
        twin.tell(poor)
        points.append(twin.ask())
    return points
