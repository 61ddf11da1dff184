"""The last part of a model card: what the run measured on its way, on patients that guided choices."""

from typing import Any

from mammo_export.templates.tables import SET_TITLES, evaluation_tables, plain, show, table
from mammo_infer.parts.index import BundleIndex

_OPTIMIZERS = {"random": "random search", "mgwo": "modified GWO", "snake": "the Snake Optimizer"}


def development_sections(index: BundleIndex, pooled: bool) -> list[str]:
    results = index.results
    return [
        "## Development figures\n",
        "These patients guided choices, so the figures are not test results.\n",
        *_siblings(results.get("siblings", {})),
        *_development(index.recipe["stages"], results["training"], pooled),
        _verification(results.get("verification", {})),
    ]


def _siblings(evaluations: dict[str, Any]) -> list[str]:
    return [
        *(
            f"### {plain(title)}\n\nMeasured on another bundle, {plain(' '.join(results['model'].values()))}. "
            + evaluation_tables(results)
            for title, results in evaluations.items()
        ),
        *["### This bundle's own run\n"] * bool(evaluations),
    ]


def _development(stages: dict[str, Any], reports: dict[str, Any], pooled: bool) -> list[str]:
    sections = []
    rows = [
        (name, stages[name].get("backbone", ""), *(f"{auc:.3f}" for auc in report["validation_auc"].values()))
        for name, report in reports.items()
        if "validation_auc" in report
    ]
    if baseline := next((report["no_pixel_auc"] for report in reports.values() if report.get("no_pixel_auc")), None):
        rows.append(
            ("no pixels", "", *(f"{baseline[set_name]:.3f}" if set_name in baseline else "" for set_name in SET_TITLES))
        )
    if rows:
        sections.append(table(["Validation AUC, float", "Backbone", *SET_TITLES.values()], rows))
    for stage, report in reports.items():
        if "start_fitness" in report:
            optimizer = _OPTIMIZERS.get(name := stages[stage].get("optimizer", "sso"), name.upper())
            fitness = "validation accuracy" if stages[stage].get("fitness") == "accuracy" else "mean validation AUC"
            best = ", ".join(
                f"{name.replace('_', ' ')} {value}" for name, value in report.get("training", report["best"]).items()
            )
            sections.append(
                f"In {report['trials']} trials, {optimizer} moved the {fitness} from {report['start_fitness']:.3f} "
                f"to {report['fitness']:.3f}, with {best}.\n"
            )
        if "scope" in report:
            counts = report["scope"]
            sections.append(
                f"The scope check refuses {counts['mammograms_refused']} of {counts['mammograms']} held-out "
                "images"
                + f", and misses {counts['crops_missed']} of {counts['crops']} held-out crops" * bool(counts["crops"])
                + ".\n"
            )
        if "rounds" in report:
            figures = [
                (SET_TITLES[set_name], show(each["network_auc"]), show(each["gain"], "+.3f"))
                for set_name, each in report["held_out"].items()
            ]
            header = [
                "Out of fold" if pooled else "Held-out patients",
                "AUC of the int8 network",
                f"Added by the head ({report['rounds']} rounds, cross-validated)",
            ]
            sections.append(table(header, figures))
        if pooled and "image_auc" in (whole := report.get("held_out", {})):
            figure = whole.get("finder_sensitivity")
            found = f", and the finder's sensitivity {figure:.3f} at 1 false alarm an image" if figure else ""
            sections.append(
                f"On the images that calibrate it, the whole-image AUC is {show(whole['image_auc'])}{found}.\n"
            )
    return sections


def _verification(checks: dict[str, Any]) -> str:
    rows = [
        (name, f"{check['correlation']:.4f}", f"{check['onnx_correlation']:.4f}", show(check.get("auc_change"), "+.3f"))
        for name, check in checks.items()
    ]
    return (
        table(["int8 against float", "Correlation, LiteRT", "Correlation, ONNX", "Change in AUC"], rows) if rows else ""
    )
