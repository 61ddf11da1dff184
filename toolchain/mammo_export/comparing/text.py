"""A comparison's results as Markdown."""

from typing import Any

from mammo_export.templates.tables import plain, table


def comparison_text(results: dict[str, Any], wanted: list[str]) -> str:
    measured = results["figures"]
    chosen = wanted or [name for name in measured if name.endswith(".auc")]
    sections = [
        f"Development figures on {results['patients']} patients, none of them a test patient, from {results['folds']} "
        f"fold(s) and {results['seeds']} seed(s). Each was measured on an exported bundle.\n"
        "In brackets are 95% intervals. Runs share training patients, so intervals and p values are optimistic.\n"
    ]
    for name in chosen:
        missing = f"No variant has this figure in every run. These are there: {', '.join(measured)}.\n"
        sections += [f"## {plain(name)}\n", *(_figure(measured[name]) if name in measured else [missing])]
    return "\n".join(sections)


def _figure(analysis: dict[str, Any]) -> list[str]:
    rows = [(plain(name), _interval(each, ".3f"), f"{each['sd']:.3f}") for name, each in analysis["variants"].items()]
    sections = [table(["Variant", "Mean", "Standard deviation"], rows)]
    if pairs := analysis["pairs"]:
        tests = [
            (
                plain(pair["first"]),
                plain(pair["second"]),
                _interval(pair["difference"], "+.3f"),
                *(_number(pair[key], style) for key, style in (("p", ".3g"), ("holm_p", ".3g"), ("cohens_d", "+.2f"))),
            )
            for pair in pairs
        ]
        sections.append(
            table(["First", "Second", "First less second", "Paired t-test p", "Holm's p", "Cohen's d"], tests)
        )
    for key, title in (("anova", "One-set_name ANOVA"), ("repeated_measures_anova", "Repeated-measures ANOVA")):
        if test := analysis[key]:
            sections.append(
                f"{title}: F({test['degrees'][0]}, {test['degrees'][1]}) = {test['f']:.2f}, p = {test['p']:.3g}.\n"
            )
    return sections


def _interval(summary: dict[str, float], style: str) -> str:
    return f"{summary['mean']:{style}} ({summary['low']:{style}} to {summary['high']:{style}})"


def _number(value: float | None, style: str) -> str:
    return "n/a" if value is None else f"{value:{style}}"
