"""Simplified Swarm Optimization (Yeh 2009), over bounded integers."""

from collections.abc import Sequence

import numpy as np

from mammo_export.optimizers.optimizer import Problem

# The chances that a variable comes from the global best, the personal best, the current solution or a fresh draw.
# The paper's Equation 6 orders them otherwise; these follow its Tables 21 and 24.
SOURCE_CHANCES = (0.2, 0.4, 0.1, 0.3)


class SimplifiedSwarm:
    def __init__(self, problem: Problem, sources: Sequence[float] = SOURCE_CHANCES) -> None:
        self._problem, self._rng = problem, np.random.default_rng(problem.seed)
        self._current = np.array([problem.draw(self._rng) for _ in range(problem.population)])
        if (first := problem.first()) is not None:
            self._current[0] = first
        self._best = self._current.copy()
        self._best_fitness = np.full(problem.population, -np.inf)
        self._sources, self._told = np.divide(sources, sum(sources)), 0

    def ask(self) -> np.ndarray:
        generation, solution = divmod(self._told, len(self._current))
        if generation:
            leader = self._best[self._best_fitness.argmax()]
            source = self._rng.choice(len(SOURCE_CHANCES), len(leader), p=self._sources)
            self._current[solution] = np.choose(
                source, [leader, self._best[solution], self._current[solution], self._problem.draw(self._rng)]
            )
        return self._current[solution].copy()

    def tell(self, fitness: float) -> None:
        solution = self._told % len(self._current)
        if fitness > self._best_fitness[solution]:
            self._best[solution], self._best_fitness[solution] = self._current[solution], fitness
        self._told += 1
