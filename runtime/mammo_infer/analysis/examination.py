"""A result, with what an overlay needs to draw it."""

from dataclasses import replace
from typing import NamedTuple

from mammo_infer.domain.errors import InputError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Image
from mammo_infer.domain.result import Result
from mammo_infer.domain.view import View


class Examination(NamedTuple):
    result: Result
    image: Image | None = None
    view: View | None = None


def not_analysed(path: str, error: InputError, facts: Facts) -> Examination:
    return Examination(Result(path, error.status, str(error)).with_facts(facts))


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
