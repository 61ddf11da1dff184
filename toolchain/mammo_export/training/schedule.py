"""When training slows down and stops."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# The SSO paper's: after two epochs without a better validation loss, a fifth of the rate, down to a tenth.
_PLATEAU, _CUT, _FLOOR = 2, 0.2, 0.1


@dataclass(frozen=True)
class Validation:
    """A loss on other patients. With `patience`, it steers the rate and the end, instead of a cosine."""

    loss: Callable[[], float]
    epoch: int  # in steps
    patience: int = 0


def after_plateaus(losses: Sequence[float], patience: int) -> float:
    """The share of the first learning rate to go on with, which is 0 when it is time to stop."""
    share, best, waited = 1.0, math.inf, 0
    for loss in losses:
        best, waited = min(best, loss), 0 if loss < best else waited + 1
        if waited >= patience:
            return 0.0
        if waited and waited % _PLATEAU == 0:
            share = max(share * _CUT, _FLOOR)
    return share
