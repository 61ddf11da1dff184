"""`mammo-export`, with five of mealpy's optimizers added to its table. mealpy 3.0.3 pins NumPy 1, so use 3.0.2."""

from functools import partial
from importlib import import_module
from queue import SimpleQueue
from threading import Thread

import numpy as np

from mammo_export.commands.main import main
from mammo_export.optimizers.optimizer import Problem
from mammo_export.optimizers.table import OPTIMIZERS


class Borrowed:
    """mealpy calls the fitness itself, so it runs in a thread that waits to be told."""

    def __init__(self, module: str, name: str, problem: Problem) -> None:
        mealpy, width = import_module("mealpy"), len(problem.bounds)
        self._problem = problem
        self._asked: SimpleQueue[np.ndarray] = SimpleQueue()
        self._told: SimpleQueue[float] = SimpleQueue()
        task = {"bounds": mealpy.FloatVar([-1] * width, [1] * width), "obj_func": self._wait, "minmax": "max"}
        swarm = getattr(getattr(mealpy, module), name)(problem.trials // problem.population, problem.population)
        Thread(target=partial(swarm.solve, task | {"log_to": None}, seed=problem.seed), daemon=True).start()

    def _wait(self, position: np.ndarray) -> float:
        self._asked.put(position)
        return self._told.get()

    def ask(self) -> np.ndarray:
        return self._problem.point_at(self._asked.get(timeout=60))

    def tell(self, fitness: float) -> None:
        self._told.put(fitness)


RIVALS = {
    "pso": partial(Borrowed, "PSO", "OriginalPSO"),
    "ant-colony": partial(Borrowed, "ACOR", "OriginalACOR"),
    "bat": partial(Borrowed, "BA", "OriginalBA"),
    "cuckoo": partial(Borrowed, "CSA", "OriginalCSA"),
    "whale": partial(Borrowed, "WOA", "OriginalWOA"),
}

if __name__ == "__main__":
    OPTIMIZERS.update(RIVALS)
    main()
