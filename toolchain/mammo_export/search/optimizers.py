"""The table of optimizers that can take any problem, and so serve any stage that searches."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from pydantic import AfterValidator

from mammo_export.search.baselines import RandomSearch, TreeParzen
from mammo_export.search.grey_wolf import MODIFICATIONS, GreyWolves
from mammo_export.search.optimizer import Optimizer, Problem
from mammo_export.search.snake import Snakes
from mammo_export.search.sso import SimplifiedSwarm

OPTIMIZERS: dict[str, Callable[[Problem], Optimizer]] = {
    "sso": SimplifiedSwarm,
    "gwo": GreyWolves,
    "mgwo": partial(GreyWolves, modifications=MODIFICATIONS),
    "snake": Snakes,
    "tpe": TreeParzen,
    "random": RandomSearch,
}


def _known(name: str) -> str:
    if name not in OPTIMIZERS:
        raise ValueError(f"use one of {', '.join(OPTIMIZERS)}")
    return name


OptimizerName = Annotated[str, AfterValidator(_known)]
