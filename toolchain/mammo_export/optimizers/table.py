"""The table of optimizers that can take any problem, and so serve any stage that searches."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated

from pydantic import AfterValidator

from mammo_export.optimizers.baselines import RandomSearch, TreeParzen
from mammo_export.optimizers.grey_wolf import MODIFICATIONS, GreyWolves
from mammo_export.optimizers.optimizer import Optimizer, Problem
from mammo_export.optimizers.snake import Snakes
from mammo_export.optimizers.sso import SimplifiedSwarm

OPTIMIZERS: dict[str, Callable[[Problem], Optimizer]] = {
    "sso": SimplifiedSwarm,
    "gwo": GreyWolves,
    "mgwo": partial(GreyWolves, modifications=MODIFICATIONS),
    "snake": Snakes,
    "tpe": TreeParzen,
    "random": RandomSearch,
}


def known_optimizer(name: str, also: Sequence[str] = ()) -> str:
    if name not in (*also, *OPTIMIZERS):
        raise ValueError(f"use one of {', '.join([*also, *OPTIMIZERS])}")
    return name


OptimizerName = Annotated[str, AfterValidator(known_optimizer)]
