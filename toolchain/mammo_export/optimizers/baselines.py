"""The optimizers that a swarm has to beat."""

import numpy as np

from mammo_export.optimizers.optimizer import Problem


class RandomSearch:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._rng, self._first = problem, np.random.default_rng(problem.seed), problem.first()

    def ask(self) -> np.ndarray:
        return self._problem.draw(self._rng) if self._first is None else self._first

    def tell(self, fitness: float) -> None:
        self._first = None


class TreeParzen:
    """Optuna's TPE."""

    def __init__(self, problem: Problem) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        whole_numbers = optuna.distributions.IntDistribution
        self._space = {f"x{index}": whole_numbers(*each) for index, each in enumerate(problem.bounds)}
        self._study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=problem.seed))
        if (first := problem.first()) is not None:
            self._study.enqueue_trial(dict(zip(self._space, first.tolist(), strict=True)))

    def ask(self) -> np.ndarray:
        trial = self._study.ask(dict(self._space))
        self._asked = trial.number
        return np.array([trial.params[name] for name in self._space])

    def tell(self, fitness: float) -> None:
        self._study.tell(self._asked, fitness)
