"""A search for a student as one page: accuracy against time, and its optimizer against random search."""

from typing import Any

from mammo_export.evaluation import plots
from mammo_export.templates.environment import render

Trial = dict[str, Any]


def pareto_front(trials: list[Trial]) -> list[Trial]:
    """Those that no other beats in both time and fitness, fastest first."""
    front: list[Trial] = []
    for trial in sorted(trials, key=lambda each: (each["milliseconds"], -each["fitness"])):
        if not front or trial["fitness"] > front[-1]["fitness"]:
            front.append(trial)
    return front


def search_page(trials: list[Trial], winner: Trial, budget: dict[str, float], backbones: list[str]) -> str:
    scores: dict[str, list[float]] = {}
    for trial in trials:
        scores.setdefault(trial["optimizer"], []).append(trial["fitness"])
    return render(
        "search_report.html.j2",
        winner=winner,
        budget=budget,
        backbones=backbones,
        front=(front := pareto_front(trials)),
        scores=scores,
        pareto=plots.pareto_plot(trials, front, budget["milliseconds"]),
        curves={name: plots.search_plot(each) for name, each in scores.items()},
    )
