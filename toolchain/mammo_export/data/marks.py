"""The finder's marks, as the runtime weighs them."""

from mammo_infer.domain.view import View
from mammo_infer.parts.calibration import DIGITS, Calibration
from mammo_infer.parts.finder import Candidate


def weighed_marks(view: View, candidates: list[Candidate], calibration: Calibration) -> list[Candidate]:
    """Those that have a say in the image's probability, with the boxes and scores that the runtime judges."""
    scored = [Candidate(view.mapping.to_copy(view.as_reported(box)), round(score, DIGITS)) for box, score in candidates]
    return [mark for rank, mark in enumerate(scored) if calibration.counts(rank, mark.score)]
