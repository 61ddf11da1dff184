"""One chance for a breast, from its CC and MLO images."""

import math
from collections.abc import Iterable

from mammo_infer.domain.result import Result

_VIEWS = ("CC", "MLO")
_SHARED = ("patient", "study", "side", "modality", "is_of_a_given_lesion")
_SMALLEST = 1e-4  # a printed probability's last digit


def combine_views(results: Iterable[Result]) -> float | None:
    """The mean of the two views' log odds, as a probability. Of a view taken twice, the higher counts.

    None unless both were analysed, and None if the results differ in patient, study, side or modality, or mix given
    lesions with whole images. What an image's tags don't say is taken to agree.
    """
    usable = [result for result in results if result.view in _VIEWS and result.probability is not None]
    if any(len({getattr(result, name) for result in usable} - {None}) > 1 for name in _SHARED):
        return None
    highest: dict[str | None, float] = {}
    for result in usable:
        highest[result.view] = max(result.probability or 0, highest.get(result.view, _SMALLEST))
    if len(highest) < len(_VIEWS):
        return None
    odds = math.prod(chance / max(1 - chance, _SMALLEST) for chance in highest.values()) ** (1 / len(_VIEWS))
    return round(odds / (1 + odds), 4)
