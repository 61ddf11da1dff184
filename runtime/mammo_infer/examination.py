"""A result, with what an overlay needs to draw it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mammo_infer.errors import InputError
from mammo_infer.facts import Facts
from mammo_infer.finder import HeatMap
from mammo_infer.preprocess.view import View
from mammo_infer.result import Result


class Examination(NamedTuple):
    result: Result
    pixels: np.ndarray | None = None
    heat: HeatMap | None = None
    view: View | None = None


def not_analysed(path: str | Path, error: InputError, facts: Facts) -> Examination:
    return Examination(Result(str(path), error.status, str(error)).with_facts(facts))


def most_suspicious(frames: dict[int, Examination]) -> Examination:
    """Of a cine loop. A sweep shows a lesion in few of its frames, so a mean would hide it."""
    judged = {number: each for number, each in frames.items() if each.result.status == "ok"}
    if 2 * len(judged) < len(frames):
        return next(each for number, each in frames.items() if number not in judged)
    number = max(judged, key=lambda each: judged[each].result.probability or 0)
    note = (
        f"Cine loop: frame {number} is the most suspicious of {len(judged)} that were judged, spread over the loop. "
        "The threshold was set on still pictures, so loops are flagged more often."
    )
    result = judged[number].result
    return judged[number]._replace(result=replace(result, frame=number, notes=(*result.notes, note)))
