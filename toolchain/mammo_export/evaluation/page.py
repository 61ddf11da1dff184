"""An evaluation as one HTML page that needs no other file."""

from pathlib import Path
from typing import Any

from mammo_export.evaluation import plots
from mammo_export.evaluation.decisions import Answer
from mammo_export.metrics.detection import Marks
from mammo_export.templates.environment import render
from mammo_export.templates.tables import SET_TITLES
from mammo_export.workspace.contents import CURVE_FILE, TRIALS_FILE
from mammo_export.workspace.files import read_json

_WORST = 4
_WHOLE_IMAGES = "Whole images"


def report_page(
    results: dict[str, Any],
    masses: plots.Series,
    no_pixels: plots.Series,
    images: list[Answer],
    marks: list[Marks],
    stages: dict[str, Path],
) -> str:
    series = {SET_TITLES[set_name]: answers for set_name, answers in masses.items()}
    series |= {_no_pixels_title(set_name): answers for set_name, answers in no_pixels.items() if answers}
    froc = {"froc": plots.froc_plot(marks)} if any(each.hits for each in marks) else {}
    return render(
        "evaluation/page.html.j2",
        results=results,
        mass_pictures=_pictures(series) if next(iter(masses.values()), None) else None,
        image_pictures=_pictures({_WHOLE_IMAGES: images}) | froc if images else None,
        curves=_curves(stages),
        measured=_by_input(results),
    )


def _no_pixels_title(set_name: str) -> str:
    return f"{SET_TITLES[set_name]}, no pixels"


def _by_input(results: dict[str, Any]) -> dict[str, Any]:
    measured: dict[str, Any] = {}
    for set_name, each in (results["masses"] or {}).items():
        measured |= {f"Masses. {SET_TITLES[set_name]}": each, _no_pixels_title(set_name): each["no_pixel"]}
    measured[_WHOLE_IMAGES] = results["images"]
    return {title: figures for title, figures in measured.items() if figures}


def _pictures(series: plots.Series) -> dict[str, Any]:
    """The curves show every series, and the other pictures only the first."""
    name, answers = next(iter(series.items()))
    ranked = sorted(answers, key=lambda answer: answer.probability)
    pictures = {
        "name": name,
        "confusion": plots.confusion_plot(answers),
        "missed": _worst([each for each in ranked if each.malignant and not each.flagged]),
        "false_alarms": _worst([each for each in reversed(ranked) if each.flagged and not each.malignant]),
    }
    if len({answer.malignant for answer in answers}) > 1:
        pictures |= {"roc": plots.roc_plot(series), "reliability": plots.reliability_plot(series)}
    return pictures


def _worst(errors: list[Answer]) -> list[dict[str, Any]]:
    return [
        {"picture": plots.answer_picture(each), "probability": each.probability, "source": Path(each.case.where).name}
        for each in errors[:_WORST]
    ]


def _curves(stages: dict[str, Path]) -> list[tuple[str, str, str]]:
    kinds = (("learning", CURVE_FILE, plots.learning_plot), ("search", TRIALS_FILE, plots.search_plot))
    return [
        (stage, kind, plot(read_json(folder / name)))
        for stage, folder in stages.items()
        for kind, name, plot in kinds
        if (folder / name).exists()
    ]
