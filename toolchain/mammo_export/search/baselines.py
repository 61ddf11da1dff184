"""The optimizers that a swarm has to beat, over bounded integers."""

from collections.abc import Sequence

import numpy as np


class RandomSearch:
    def __init__(self, bounds: Sequence[tuple[int, int]], seed: int, start: Sequence[int] | None = None) -> None:
        self._low, self._high = np.array(bounds).T
        self._rng, self._start = np.random.default_rng(seed), start

    def ask(self) -> np.ndarray:
        if self._start is None:
            return self._rng.integers(self._low, self._high, len(self._low), endpoint=True)
        return np.clip(self._start, self._low, self._high)

    def tell(self, fitness: float) -> None:
        self._start = None


class TreeParzen:
    """Optuna's TPE."""

    def __init__(self, bounds: Sequence[tuple[int, int]], seed: int, start: Sequence[int] | None = None) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._space = {f"x{index}": optuna.distributions.IntDistribution(*each) for index, each in enumerate(bounds)}
        self._study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
        if start is not None:
            self._study.enqueue_trial(dict(zip(self._space, np.clip(start, *np.array(bounds).T).tolist(), strict=True)))

    def ask(self) -> np.ndarray:
        trial = self._study.ask(dict(self._space))
        self._asked = trial.number
        return np.array([trial.params[name] for name in self._space])

    def tell(self, fitness: float) -> None:
        self._study.tell(self._asked, fitness)
