"""The report's pictures, each as a data URI."""

import base64
import io
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from mammo_export.evaluation.decisions import Answer, columns
from mammo_export.metrics.agreement import confusion, reliability
from mammo_export.metrics.detection import Marks, sensitivity_at
from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.images.levels import stretch, without_glare
from mammo_infer.modalities.reading import read_as
from mammo_infer.preprocess.patches import cut_square

_SIDE = 260
_TRUE, _FOUND = (90, 220, 90), (0, 140, 255)
Series = dict[str, list[Answer]]


def roc_plot(series: Series) -> str:
    def draw(axes: Any) -> None:
        for name, answers in series.items():
            labels, probabilities, flagged, _ = columns(answers)
            [line] = axes.plot(*roc_curve(labels, probabilities)[:2], label=name)
            axes.plot(flagged[~labels].mean(), flagged[labels].mean(), "o", color=line.get_color())
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.legend(loc="lower right", fontsize=7)

    return _chart(draw, "1 - specificity", "Sensitivity")


def reliability_plot(series: Series) -> str:
    def draw(axes: Any) -> None:
        for name, answers in series.items():
            said, found, counts = reliability(*columns(answers)[:2])
            axes.plot(said, found, label=name, linewidth=1)
            axes.scatter(said, found, 300 * counts / counts.sum())
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.legend(loc="upper left", fontsize=7)

    return _chart(draw, "Stated probability", "Share that was malignant")


def confusion_plot(answers: list[Answer]) -> str:
    labels, _, flagged, _ = columns(answers)
    counts = confusion(labels, flagged)

    def draw(axes: Any) -> None:
        axes.imshow(counts, cmap="Blues", vmin=0, vmax=2 * counts.max())
        for (row, column), count in np.ndenumerate(counts):
            axes.text(column, row, count, ha="center", va="center", fontsize=16)
        axes.set_xticks([0, 1], ["not flagged", "flagged"])
        axes.set_yticks([0, 1], ["not malignant", "malignant"], rotation=90, va="center")

    return _chart(draw, "The model", "The truth")


def froc_plot(marks: list[Marks]) -> str:
    rates = np.linspace(0, 4, 81)

    def draw(axes: Any) -> None:
        axes.plot(rates, [sensitivity_at(marks, rate) for rate in rates])
        axes.set_ylim(0, 1.02)

    return _chart(draw, "False alarms per image", "Masses found")


def learning_plot(curve: list[dict[str, float]]) -> str:
    def draw(axes: Any) -> None:
        for name in [name for name in curve[0] if name != "step"]:
            points = [(point["step"], point[name]) for point in curve if name in point]
            axes.plot(*zip(*points, strict=True), ".-", label=name.capitalize())
        axes.legend(fontsize=7)

    return _chart(draw, "Step", "Loss")


def search_plot(scores: list[float]) -> str:
    def draw(axes: Any) -> None:
        trials = np.arange(1, len(scores) + 1)
        axes.plot(trials, scores, ".")
        axes.step(trials, np.maximum.accumulate(scores), where="post", label="Best so far")
        axes.legend(loc="lower right", fontsize=7)

    return _chart(draw, "Trial", "Fitness")


def agreement_plot(pairs: np.ndarray, threshold: float) -> str:
    def draw(axes: Any) -> None:
        axes.plot(*pairs.T, ".", markersize=4)
        axes.axline((threshold, threshold), slope=1, linestyle=":", color="grey")
        axes.axhline(threshold, linewidth=0.5, color="grey")
        axes.axvline(threshold, linewidth=0.5, color="grey")

    return _chart(draw, "Probability in float", "Probability in int8")


def layer_plot(layers: list[dict[str, Any]]) -> str:
    def draw(axes: Any) -> None:
        for rounded, title in ((True, "Rounded to int8"), (False, "Kept in float")):
            some = [layer for layer in layers if layer["rounded"] == rounded]
            axes.bar([layer["number"] for layer in some], [layer["error"] for layer in some], 1, label=title)
        axes.legend(fontsize=7)

    return _chart(draw, "Layer", "Error that int8 adds to the logit", 7)


def pareto_plot(trials: list[dict[str, Any]], front: list[dict[str, Any]], budget: float) -> str:
    def points(some: list[dict[str, Any]]) -> list[list[float]]:
        return [[trial[key] for trial in some] for key in ("milliseconds", "fitness")]

    def draw(axes: Any) -> None:
        for name, marker in zip(dict.fromkeys(trial["optimizer"] for trial in trials), "ox", strict=False):
            axes.plot(*points([trial for trial in trials if trial["optimizer"] == name]), marker, alpha=0.6, label=name)
        axes.step(*points(front), where="post", color="black", label="Pareto front")
        if budget:
            axes.axvline(budget, linestyle=":", color="grey", label="Budget")
        axes.legend(loc="lower right", fontsize=7)

    return _chart(draw, "Predicted milliseconds for one mass", "Validation score", 7)


def answer_picture(answer: Answer) -> str:
    """A given mass in its surroundings, or a whole image with its true masses in green and its marks in orange."""
    pixels, marks = (
        read_as(answer.image, None).pixels,
        [each.box for each in answer.result.findings if each.score],
    )
    window = Box(0, 0, pixels.shape[1], pixels.shape[0])
    if answer.result.findings and not marks:
        side = min(2.5 * answer.masses[0].side, window.side)
        window = Box.around(*answer.masses[0].centre, side, side)
        shown = cut_square(pixels, window, _SIDE)
    else:
        scale = 1.5 * _SIDE / window.side
        shown = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    picture = cv2.cvtColor((stretch(without_glare(stretch(shown))) >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    placement = Mapping(window.x, window.y, shown.shape[1] / window.width, shown.shape[0] / window.height)
    for boxes, colour in ((answer.masses, _TRUE), (marks, _FOUND)):
        for box in boxes:
            cv2.rectangle(picture, [int(value) for value in placement.to_copy(box).rounded()], colour, 1)
    return _uri("jpeg", cv2.imencode(".jpg", picture)[1].tobytes())


def _chart(draw: Callable[[Any], None], across: str, up: str, width: float = 3.6) -> str:
    figure = Figure((width, 3.4), layout="constrained")
    draw(figure.add_subplot(xlabel=across, ylabel=up))
    figure.savefig(content := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return _uri("svg+xml", content.getvalue())


def _uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
