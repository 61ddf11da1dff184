"""A comparison's results as Markdown and as files."""

from pathlib import Path
from typing import Any

from mammo_export.templates.environment import render
from mammo_export.workspace.files import write_json
from mammo_infer.reports.files import replacing


def comparison_text(results: dict[str, Any], wanted: list[str]) -> str:
    chosen = wanted or [name for name in results["figures"] if name.endswith(".auc")]
    return render("comparison.md.j2", chosen=chosen, **results)


def write_comparison(out: Path, results: dict[str, Any], text: str) -> str:
    write_json(out / "comparison.json", results)
    with replacing(out / "comparison.md") as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
    return text
