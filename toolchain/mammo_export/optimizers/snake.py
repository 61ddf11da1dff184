"""The Snake Optimizer (Hashim and Hussien 2022), with their constants, which the ultrasound paper leaves out."""

import math

import numpy as np

from mammo_export.optimizers.optimizer import Problem

_FOOD, _HUNGRY, _HOT, _MATING = 0.5, 0.25, 0.6, 0.6
_STEP = 2


class Snakes:
    """The first half are males, and the rest females. A snake keeps a move only if it is better."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._rng, self._told = problem, np.random.default_rng(problem.seed), 0
        count = max(problem.population, 2)
        self._snakes, self._fitness = problem.positions(self._rng, count), np.full(count, -np.inf)
        self._sexes = np.arange(count // 2), np.arange(count // 2, count)
        self._moves = self._snakes.copy()

    def ask(self) -> np.ndarray:
        return self._problem.point_at(self._moves[self._told % len(self._snakes)])

    def tell(self, fitness: float) -> None:
        snake = self._told % len(self._snakes)
        if fitness > self._fitness[snake]:
            self._snakes[snake], self._fitness[snake] = self._moves[snake], fitness
        self._told += 1
        if snake == len(self._snakes) - 1:
            is_mating = self._rng.random() < _MATING
            self._moves = np.array([self._moved(each, is_mating) for each in range(snake + 1)]).clip(-1, 1)

    def _moved(self, snake: int, is_mating: bool) -> np.ndarray:
        done, rng, here = min(self._told / self._problem.trials, 1), self._rng, self._snakes[snake]
        temperature, food = math.exp(-done), _FOOD * math.exp(done - 1)
        own, others = self._sexes if snake in self._sexes[0] else self._sexes[::-1]
        chance, sign = rng.random(len(here)), rng.choice([-1, 1], len(here))
        best = self._snakes[self._fitness.argmax()]
        if food < _HUNGRY:  # Equation 4, from a random place. From a random snake's, a small swarm soon collapses
            return 2 * chance - 1
        if temperature > _HOT:  # Equation 5
            return best + sign * _STEP * temperature * chance * (best - here)
        if is_mating and snake == own[self._fitness[own].argmin()] and rng.random() < 0.5:  # an egg hatches
            return 2 * chance - 1
        # Equations 6 to 9. As printed, the last two subtract a snake from itself; it moves toward its mate.
        other = others[(snake - own[0]) % len(others)] if is_mating else others[self._fitness[others].argmax()]
        # "Q times a position" pulls toward the origin, wherever that happens to be. Here it is at the best snake.
        goal = best + food * (self._snakes[other] - best)
        return here + _STEP * self._ability(snake, other) * chance * (goal - here)

    def _ability(self, snake: int, other: int) -> float:
        """The formula takes positive costs, so the population's are spread from 1 to 2."""
        costs = 1 + (self._fitness.max() - self._fitness) / max(float(np.ptp(self._fitness)), 1e-12)
        return math.exp(-costs[other] / costs[snake])
