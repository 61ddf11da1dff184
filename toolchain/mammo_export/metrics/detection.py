"""Free-response figures. A mark is a hit when its centre lies in a true box."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mammo_infer.domain.geometry import Box


@dataclass(frozen=True)
class Marks:
    """One image: the best score on each true mass (-1 for none), and the scores of the marks on no mass."""

    hits: list[float]
    false_alarms: list[float]

    @classmethod
    def match(cls, marks: Sequence[tuple[Box, float]], masses: Sequence[Box]) -> "Marks":
        return cls(
            [max((score for box, score in marks if mass.contains(*box.centre)), default=-1.0) for mass in masses],
            [score for box, score in marks if not any(mass.contains(*box.centre) for mass in masses)],
        )


def score_to_beat(images: Sequence[Marks], false_alarms_per_image: float) -> float:
    """Marks that score above this make no more false alarms than asked for."""
    scores = sorted((score for image in images for score in image.false_alarms), reverse=True)
    allowed = int(false_alarms_per_image * len(images))
    return scores[allowed] if allowed < len(scores) else -0.5


def sensitivity_at(images: Sequence[Marks], false_alarms_per_image: float) -> float:
    hits = np.array([hit for image in images for hit in image.hits])
    return float((hits > score_to_beat(images, false_alarms_per_image)).mean()) if len(hits) else np.nan
