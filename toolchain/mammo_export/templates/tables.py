"""An evaluation's results as Markdown."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

SET_TITLES = {
    "image": "Image only",
    "described": "With shape, margins, density and subtlety",
    "assessed": "With those and the BI-RADS assessment",
}
_GROUP_FIGURES = ("auc", "sensitivity", "specificity")
_DETAILS = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "sensitivity": "Recall",
    "specificity": "Specificity",
    "f1": "F1",
    "kappa": "Cohen's kappa",
    "mcc": "Matthews correlation",
    "calibration_error": "Calibration error",
}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, ["---"] * len(header), *rows])


def plain(text: str) -> str:
    """Users' text, so that Markdown takes none of it for markup."""
    return re.sub(r"([\\`*_\[\]<>|#&])", r"\\\1", " ".join(text.split()))


def show(figure: Mapping[str, Any] | None, style: str = ".3f") -> str:
    return f"{figure['value']:{style}} ({figure['low']:{style}} to {figure['high']:{style}})" if figure else "n/a"


def evaluation_tables(results: dict[str, Any]) -> str:
    unread = results["images_not_analysed"]
    sections = [
        f"{results['patients']} patients. In brackets are 95% intervals, from resampling patients."
        + (f" {unread} images could not be read or were refused, and are in no figure.\n" if unread else "\n")
    ]
    if results["masses"]:
        sections.append(_masses(results["masses"]))
    if results["images"]:
        sections.append(_images(results["images"]))
    for title, figures in (("Masses", (results["masses"] or {}).get("image")), ("Whole images", results["images"])):
        if figures and "three_classes" in figures:
            sections.append(_three_classes(title, figures["three_classes"]))
    if "side_by_side" in results:
        sections.append(_side_by_side(results["side_by_side"], results["masses"] or {}))
    return "\n".join(sections)


def detail_tables(results: dict[str, Any]) -> str:
    measured = {}
    for set_name, each in (results["masses"] or {}).items():
        measured[f"Masses. {SET_TITLES[set_name]}"] = each
        measured |= {f"{SET_TITLES[set_name]}, no pixels": each["no_pixel"]} if each["no_pixel"] else {}
    measured |= {"Whole images": results["images"]} if results["images"] else {}
    rows: list[tuple[object, ...]] = [
        (title, *(show(figures[key]) for figures in measured.values())) for key, title in _DETAILS.items()
    ]
    sections = [table(["", *measured], rows)]
    for title, figures in measured.items():
        rows = [
            (f"{kind}: {plain(name)}", each["count"], each["malignant"], *(show(each[key]) for key in _GROUP_FIGURES))
            for kind, groups in figures.get("groups", {}).items()
            for name, each in groups.items()
        ]
        if rows:
            header = ["Group", "Count", "Malignant", "AUC", "Sensitivity", "Specificity"]
            sections += [f"**{title}. By group**\n", table(header, rows)]
    return "\n".join(sections)


def _left_out(figures: dict[str, Any]) -> str:
    return f"; {figures['not_analysed']} more were refused" if figures["not_analysed"] else ""


def _masses(sets: dict[str, Any]) -> str:
    counts = sets["image"]
    slope = {"calibration_slope": "Calibration slope"} if counts.get("calibration_slope") else {}
    rows = [
        [
            SET_TITLES[set_name],
            *(show(figures[key]) for key in ("auc", "no_pixel_auc", "sensitivity", "specificity")),
            *(show(figures[key], ".2f") for key in slope),
            show(figures["head_gain"], "+.3f"),
        ]
        for set_name, figures in sets.items()
    ]
    header = [
        "Input",
        "AUC",
        "AUC with no pixels",
        "Sensitivity",
        "Specificity",
        *slope.values(),
        "AUC that the head adds",
    ]
    return (
        f"**Masses, box given** ({counts['count']}, of which {counts['malignant']} malignant{_left_out(counts)})\n\n"
        + table(header, rows)
    )


def _images(figures: dict[str, Any]) -> str:
    rows = {
        "**Cancers both found and flagged**": figures["found_and_flagged"],
        "Masses listed by default": figures["masses_listed"],
        "False alarms listed by default, per image": figures["false_alarms"],
        **{
            f"Finder sensitivity at {rate} false alarms per image": each
            for rate, each in figures["finder_sensitivity"].items()
        },
        "Whole-image malignancy AUC": figures["auc"],
        "Whole-image sensitivity": figures["sensitivity"],
        "Whole-image specificity": figures["specificity"],
        "The guessed location lies in a mass": figures.get("located"),
        "The middle of the breast does": figures.get("located_by_chance"),
        "Whole-image calibration slope": figures.get("calibration_slope"),
        "Normal images flagged": figures["normals_flagged"],
        "Marks listed on a normal image": figures.get("marks_on_normals"),
    }
    if breasts := figures.get("breasts"):
        rows[f"AUC from CC and MLO together, for the {breasts['count']} breasts with both"] = breasts["auc"]
        rows["Its gain over the higher of the two"] = breasts["gain_over_highest"]
    counts = f"{figures['count']}, of which {figures['malignant']} malignant and {figures['normal']} normal"
    return f"**Whole images, no box given** ({counts}{_left_out(figures)})\n\n" + table(
        ["Figure", "Value"], [(title, show(figure)) for title, figure in rows.items() if figure]
    )


def _three_classes(title: str, figures: dict[str, Any]) -> str:
    names = list(figures["auc"])
    rows = [
        (name, *counts, show(figures["auc"][name])) for name, counts in zip(names, figures["confusion"], strict=True)
    ]
    agreement = "; ".join(f"{_DETAILS[key]} {show(figures[key])}" for key in ("accuracy", "f1", "kappa", "mcc"))
    header = ["Truth", *(f"Most likely {name}" for name in names), "AUC against the rest"]
    return f"**{title}, in three classes.** {agreement}.\n\n{table(header, rows)}"


def _side_by_side(entrants: list[dict[str, Any]], masses: dict[str, Any]) -> str:
    sets, last = list(entrants[-1]["auc"]), entrants[-1]["milliseconds"]
    rows = [
        (
            plain(each["name"]),
            *(show(each["auc"].get(set_name)) for set_name in sets),
            f"{each['megabytes']:.1f}",
            f"{each['milliseconds']:.1f} ({each['milliseconds'] / last:.1f}x)",
        )
        for each in entrants
    ]
    if any(each["no_pixel_auc"] for each in masses.values()):
        rows.append(("No pixels", *(show(masses[set_name]["no_pixel_auc"]) for set_name in sets), "", ""))
    header = [
        "Classifier",
        *(f"AUC. {SET_TITLES.get(set_name, 'Whole image')}" for set_name in sets),
        "MB",
        "ms for one mass",
    ]
    return (
        "**Side by side.** Float networks ran in TensorFlow, and int8 ones in LiteRT on one thread, in turns.\n\n"
        + table(header, rows)
    )
