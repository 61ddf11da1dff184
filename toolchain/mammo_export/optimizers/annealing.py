"""Simulated annealing over subsets of features. A point is a mask."""

import math
from collections.abc import Sequence

import numpy as np

from mammo_export.optimizers.optimizer import Problem

_MOVES_AT_A_TEMPERATURE = 10


class Annealing:
    """The state is a ranking of the features, and how many of the first are taken.

    With a range of `counts` it is the paper's improved annealing, and with one count its plain one. The paper's
    Algorithm 1 leaves out the Metropolis step that its text describes; this has it.
    """

    def __init__(
        self,
        problem: Problem,
        ranking: Sequence[int] | None = None,
        counts: tuple[int, int] = (10, 40),
        temperature: float = 4,
        decay: float = 0.9,
    ) -> None:
        ranking = ranking or range(len(problem.bounds))
        self._rng, self._temperature, self._decay = np.random.default_rng(problem.seed), temperature, decay
        self._fewest, self._most = (min(count, len(ranking)) for count in counts)
        self._current = self._asked = np.array(ranking), int(self._rng.integers(self._fewest, self._most + 1))
        self._fitness, self._told = -math.inf, 0

    def ask(self) -> np.ndarray:
        if self._told:
            self._asked = self._neighbour(*self._current)
        ranking, count = self._asked
        return np.isin(np.arange(len(ranking)), ranking[:count])

    def tell(self, fitness: float) -> None:
        if fitness >= self._fitness or self._rng.random() < math.exp((fitness - self._fitness) / self._temperature):
            self._current, self._fitness = self._asked, fitness
        self._told += 1
        if self._told % _MOVES_AT_A_TEMPERATURE == 0:
            self._temperature = max(self._temperature * self._decay, 1e-12)

    def _neighbour(self, ranking: np.ndarray, count: int) -> tuple[np.ndarray, int]:
        ranking = ranking.copy()
        if count < len(ranking):
            pair = [self._rng.integers(count), self._rng.integers(count, len(ranking))]
            ranking[pair] = ranking[pair[::-1]]
        return ranking, int(np.clip(count + self._rng.integers(-2, 3), self._fewest, self._most))
