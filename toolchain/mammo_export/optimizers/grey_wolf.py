"""Grey Wolf Optimization (Mirjalili et al. 2014), and the grey-wolf paper's three modifications."""

import math
from collections.abc import Collection
from typing import Literal, get_args

import numpy as np

from mammo_export.optimizers.optimizer import Problem

Modification = Literal["decay", "chaos", "opposition"]
MODIFICATIONS: tuple[Modification, ...] = get_args(Modification)
_LEADERS, _DECAY = 3, 3


class GreyWolves:
    def __init__(self, problem: Problem, modifications: Collection[Modification] = ()) -> None:
        self._problem, self._modifications = problem, modifications
        self._rng, self._told = np.random.default_rng(problem.seed), 0
        self._pack = problem.positions(self._rng, problem.population)
        if "opposition" in modifications:  # Equation 20
            self._pack = np.vstack([self._pack, -self._pack])
        self._scores: list[float] = []
        self._leaders: list[tuple[float, np.ndarray]] = []
        self._chaos = self._rng.uniform(0.05, 0.95)

    def ask(self) -> np.ndarray:
        return self._problem.point_at(self._pack[len(self._scores)])

    def tell(self, fitness: float) -> None:
        tried = (fitness, self._pack[len(self._scores)])
        self._leaders = sorted([*self._leaders, tried], key=lambda leader: -leader[0])[:_LEADERS]
        self._scores.append(fitness)
        self._told += 1
        if len(self._scores) == len(self._pack):
            # Of each wolf and its opposite, if it has one, the better stays.
            count = self._problem.population
            kept = np.reshape(self._scores, (-1, count)).argmax(axis=0) * count + np.arange(count)
            self._pack, self._scores = np.array([self._moved(wolf) for wolf in self._pack[kept]]), []

    def _moved(self, wolf: np.ndarray) -> np.ndarray:
        done = min(self._told / self._problem.trials, 1)
        reach = 2 * math.exp(-_DECAY * done) if "decay" in self._modifications else 2 * (1 - done)  # Equations 18, 16
        leaders = np.resize([position for _, position in self._leaders], (_LEADERS, len(wolf)))
        step, pull = self._rng.uniform(-reach, reach, leaders.shape), self._rng.uniform(0, 2, leaders.shape)
        moved = (leaders - step * np.abs(pull * leaders - wolf)).mean(axis=0)
        if "chaos" in self._modifications:  # Equation 19, whose second line is garbled
            self._chaos = 4 * self._chaos * (1 - self._chaos)
            moved += self._chaos * (leaders[2] - leaders[1])
        return moved.clip(-1, 1)
