"""Descriptors as the SSO paper codes them, for the bundles that follow it."""

from collections.abc import Sequence

from mammo_infer.domain.descriptors import Descriptors


class OneHot:
    """A column for each listed shape and one for any other, the same for margins, and then the three grades."""

    def __init__(self, shapes: Sequence[str], margins: Sequence[str]) -> None:
        self._shapes = [Descriptors.parse(shape=written).shape for written in shapes]
        self._margins = [Descriptors.parse(margins=written).margins for written in margins]

    def __call__(self, given: Descriptors) -> list[float]:
        return [
            *(given.shape == shape for shape in self._shapes),
            given.shape not in self._shapes,
            *(given.margins == margins for margins in self._margins),
            given.margins not in self._margins,
            (given.density or 0) / 4,
            (given.assessment or 0) / 5,
            (given.subtlety or 0) / 5,
        ]
