"""A picture of a result: the image in plain grey, each box with its probability, and a caption."""

import textwrap
from pathlib import Path

import cv2
import numpy as np

from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.image import Image, through
from mammo_infer.domain.result import Result
from mammo_infer.images.levels import shrink, stretch, without_glare
from mammo_infer.reports.files import replacing
from mammo_infer.reports.text import percent

_LONG_SIDE, _MIN_WIDTH, _CAPTION_HEIGHT = 1200, 560, 110
# Blue, green, red. Orange and sky blue stay apart for colour-blind readers.
_ORANGE, _SKY, _WHITE = (0, 140, 255), (255, 200, 90), (255, 255, 255)
_FONT, _TEXT_SCALE, _LINE = cv2.FONT_HERSHEY_SIMPLEX, 0.6, 24


def write_overlay(path: Path, result: Result, image: Image) -> None:
    encoded = cv2.imencode(".png", draw_overlay(result, image))[1]
    with replacing(path) as draft:
        draft.write_bytes(encoded.tobytes())


def draw_overlay(result: Result, image: Image) -> np.ndarray:
    grey = (stretch(without_glare(through(shrink(image.stored, _LONG_SIDE), image.table))) >> 8).astype(np.uint8)
    if (enlarge := _MIN_WIDTH / max(grey.shape)) > 1:
        grey = cv2.resize(grey, None, fx=enlarge, fy=enlarge, interpolation=cv2.INTER_CUBIC)
    height, width = grey.shape
    picture = cv2.cvtColor(np.pad(grey, ((0, _CAPTION_HEIGHT), (0, max(_MIN_WIDTH - width, 0)))), cv2.COLOR_GRAY2BGR)
    _draw_findings(picture[:height], result, Mapping(0, 0, width / image.shape[1], height / image.shape[0]))

    subject = "this mass" if result.is_of_a_given_lesion else "whole image"
    heading = f"{str(result.label).upper()}: {subject} {percent(result.probability)}"
    heading += f", flagged from {percent(result.threshold)}"
    _write(picture, _side_and_view(result), 8, height + 26, _WHITE)
    _write(picture, heading, 8, height + 52, _ORANGE if result.label == "suspicious" else _SKY)
    _write(picture, "Percentages: chance of malignancy.", 8, height + 78, _WHITE, 0.45)
    _write(
        picture, "Research software, not a medical device. Masses only; some are missed.", 8, height + 100, _WHITE, 0.45
    )
    return picture


def _side_and_view(result: Result) -> str:
    side = f"{result.side.upper()} breast" if result.side else "Side not tagged"
    return f"{side}, {result.view}" if result.view else side


def draw_not_analysed(result: Result) -> np.ndarray:
    picture = np.zeros((_MIN_WIDTH // 2, _MIN_WIDTH, 3), np.uint8)
    _write(
        picture,
        "NOT ANALYSED" + "".join(f", {each}" for each in (result.side, result.view) if each),
        8,
        40,
        _ORANGE,
        0.8,
    )
    lines = [
        *textwrap.wrap(f"{result.reason}.", 64),
        "",
        "This says nothing of the breast.",
        "Research software, not a medical device.",
    ]
    for number, line in enumerate(lines):
        _write(picture, line, 8, 80 + _LINE * number, _WHITE, 0.45)
    return picture


def _draw_findings(picture: np.ndarray, result: Result, mapping: Mapping) -> None:
    boxes = [mapping.to_copy(finding.box).rounded() for finding in result.findings]
    taken = list(boxes)
    for number, (finding, box) in enumerate(zip(result.findings, boxes, strict=True), 1):
        colour = _ORANGE if finding.label == "suspicious" else _SKY
        cv2.rectangle(picture, [int(value) for value in box], colour, 2)
        text = f"{number}: {percent(finding.probability)} {finding.label}"
        width = cv2.getTextSize(text, _FONT, _TEXT_SCALE, 1)[0][0] + 6
        lefts = [max(min(x, picture.shape[1] - width), 0) for x in (box.x, box.x + box.width - width)]
        tops = [max(box.y - _LINE - 3, 0), box.y + box.height + 3]
        places = [Box(left, top, width, _LINE) for top in tops for left in lefts]
        taken.append(min(places, key=lambda place: sum(place.intersection(other).area for other in taken)))
        _write(picture, text, int(taken[-1].x) + 3, int(taken[-1].y) + _LINE - 6, colour)


def _write(
    picture: np.ndarray, text: str, x: int, y: int, colour: tuple[int, int, int], scale: float = _TEXT_SCALE
) -> None:
    (width, height), below = cv2.getTextSize(text, _FONT, scale, 1)
    cv2.rectangle(picture, (x - 3, y - height - 3), (x + width + 3, y + below), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), _FONT, scale, colour, 1, cv2.LINE_AA)
