"""Simplified Swarm Optimization (Yeh 2009), over bounded integers."""

from collections.abc import Sequence

import numpy as np

# The chances that a variable comes from the global best, the personal best, the current solution or a fresh draw.
# The paper's Equation 6 orders them otherwise; these follow its Tables 21 and 24.
SOURCES = (0.2, 0.4, 0.1, 0.3)


class SimplifiedSwarm:
    def __init__(
        self,
        bounds: Sequence[tuple[int, int]],
        solutions: int,
        seed: int,
        start: Sequence[int] | None = None,
        sources: Sequence[float] = SOURCES,
    ) -> None:
        self._low, self._high = np.array(bounds).T
        self._rng = np.random.default_rng(seed)
        self._current = np.array([self._draw() for _ in range(solutions)])
        if start is not None:
            self._current[0] = np.clip(start, self._low, self._high)
        self._best = self._current.copy()
        self._best_fitness = np.full(solutions, -np.inf)
        self._sources, self._told = np.divide(sources, sum(sources)), 0

    def ask(self) -> np.ndarray:
        generation, solution = divmod(self._told, len(self._current))
        if generation:
            leader = self._best[self._best_fitness.argmax()]
            source = self._rng.choice(len(SOURCES), len(self._low), p=self._sources)
            self._current[solution] = np.choose(
                source, [leader, self._best[solution], self._current[solution], self._draw()]
            )
        return self._current[solution].copy()

    def tell(self, fitness: float) -> None:
        solution = self._told % len(self._current)
        if fitness > self._best_fitness[solution]:
            self._best[solution], self._best_fitness[solution] = self._current[solution], fitness
        self._told += 1

    def _draw(self) -> np.ndarray:
        return self._rng.integers(self._low, self._high, len(self._low), endpoint=True)
