"""A comparison's results as Markdown."""

from typing import Any

from mammo_export.templates.environment import render


def comparison_text(results: dict[str, Any], wanted: list[str]) -> str:
    chosen = wanted or [name for name in results["figures"] if name.endswith(".auc")]
    return render("comparison.md.j2", chosen=chosen, **results)
