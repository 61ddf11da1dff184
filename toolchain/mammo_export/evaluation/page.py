"""An evaluation as one HTML page that needs no other file."""

from html import escape
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from mammo_export.evaluation import plots
from mammo_export.evaluation.decisions import Answer
from mammo_export.metrics.detection import Marks
from mammo_export.templates.tables import SET_TITLES, detail_tables, evaluation_tables
from mammo_export.workspace.contents import CURVE_FILE, TRIALS_FILE
from mammo_export.workspace.files import read_json

_WORST = 4
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem .8rem .25rem 0; border-bottom: 1px solid #ddd }
.figures { display: flex; flex-wrap: wrap; gap: 1rem }
figure { margin: 0; width: min-content }
figcaption { font-size: 13px; color: #555; overflow-wrap: anywhere }
</style>"""


def report_page(
    results: dict[str, Any],
    masses: plots.Series,
    no_pixels: plots.Series,
    images: list[Answer],
    marks: list[Marks],
    stages: dict[str, Path],
) -> str:
    markdown = MarkdownIt("js-default")  # with tables, and without raw HTML
    title = escape(f"Evaluation of {results['model']['name']} {results['model']['version']}")
    parts = [_HEAD, f"<title>{title}</title><h1>{title}</h1>", "<p>Research software, not a medical device.</p>"]
    parts.append(markdown.render(evaluation_tables(results)))
    if masses.get("image"):
        series = {SET_TITLES[set_name]: answers for set_name, answers in masses.items()}
        series |= {f"{SET_TITLES[set_name]}, no pixels": answers for set_name, answers in no_pixels.items() if answers}
        parts += ["<h2>Masses, box given</h2>", _figures(_charts(series)), _errors(masses["image"])]
    if images:
        charts = _charts({"Whole images": images})
        if any(each.hits for each in marks):
            charts.append((plots.froc_plot(marks), "FROC: the finder at each cut-off."))
        parts += ["<h2>Whole images</h2>", _figures(charts), _errors(images)]
    if curves := _curves(stages):
        parts += ["<h2>Training and search</h2>", _figures(curves)]
    return "\n".join([*parts, "<h2>Details</h2>", markdown.render(detail_tables(results)), "</html>\n"])


def _charts(series: dict[str, list[Answer]]) -> list[tuple[str, str]]:
    name, answers = next(iter(series.items()))
    charts = [(plots.confusion_plot(answers), f"{name}, at the bundle's threshold.")]
    if len({answer.malignant for answer in answers}) > 1:
        charts.append((plots.roc_plot(series), "ROC. A dot marks the bundle's threshold."))
        charts.append((plots.reliability_plot(series), "Reliability. A dot's area is its share of the cases."))
    return charts


def _curves(stages: dict[str, Path]) -> list[tuple[str, str]]:
    kinds = (
        (CURVE_FILE, plots.learning_plot, "Learning curve: {}."),
        (TRIALS_FILE, plots.search_plot, "Each trial's fitness: {}."),
    )
    return [
        (plot(read_json(folder / name)), caption.format(stage))
        for stage, folder in stages.items()
        for name, plot, caption in kinds
        if (folder / name).exists()
    ]


def _errors(answers: list[Answer]) -> str:
    ranked = sorted(answers, key=lambda answer: answer.probability)
    kinds = {
        "The worst missed cancers": [each for each in ranked if each.malignant and not each.flagged],
        "The worst false alarms": [each for each in reversed(ranked) if each.flagged and not each.malignant],
    }
    return "".join(
        f"<h3>{title}</h3><p>Green: a true mass. Orange: the finder's mark.</p>"
        + _figures(
            [
                (plots.answer_picture(each), f"{each.probability:.0%}: {Path(each.case.where).name}")
                for each in wrong[:_WORST]
            ]
        )
        for title, wrong in kinds.items()
        if wrong
    )


def _figures(figures: list[tuple[str, str]]) -> str:
    items = (
        f'<figure><img src="{uri}" alt=""><figcaption>{escape(text)}</figcaption></figure>' for uri, text in figures
    )
    return f'<div class="figures">{"".join(items)}</div>'
