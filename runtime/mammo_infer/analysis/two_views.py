"""One chance for a breast, from its CC and MLO images."""

import math
from collections.abc import Iterable

from mammo_infer.domain.result import Result

_VIEWS = ("CC", "MLO")
_SMALLEST = 1e-4  # a printed probability's last digit


def combine_views(results: Iterable[Result]) -> float | None:
    """The mean of the two views' log odds, as a probability, or None unless both were analysed.

    The results must be of one breast. Of a view that was taken twice, the more suspicious image counts.
    """
    highest: dict[str, float] = {}
    for result in results:
        if result.view in _VIEWS and result.probability is not None:
            highest[result.view] = max(result.probability, highest.get(result.view, _SMALLEST))
    if len(highest) < len(_VIEWS):
        return None
    odds = math.prod(chance / max(1 - chance, _SMALLEST) for chance in highest.values()) ** (1 / len(_VIEWS))
    return round(odds / (1 + odds), 4)
