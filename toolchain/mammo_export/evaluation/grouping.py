"""Figures for each value of a manifest's column, such as the site or the vendor."""

from dataclasses import replace
from typing import Any
from unicodedata import normalize

from mammo_export.data.cases import Case
from mammo_export.evaluation.decisions import Answer, measure_groups
from mammo_infer.domain.descriptors import BLANKS
from mammo_infer.domain.errors import UsageError

MAX_GROUPS = 100
_NOT_GIVEN = "(not given)"
# Each row's group, by column and then by the row's place in its manifest.
Groups = dict[str, dict[str, str]]


def read_groups(wanted: list[str], cases: list[Case], cells: dict[str, dict[str, str]]) -> Groups:
    """Values that differ only in letter case or spacing are one group, under the first spelling."""
    known = {_folded(name): name for case in cases for name in cells[case.where]}
    groups: Groups = {}
    for asked in wanted:
        if not (column := known.get(_folded(asked))):
            raise UsageError(f"no manifest has a column '{asked}' to group by; they have {', '.join(known.values())}")
        spellings = dict.fromkeys(BLANKS, _NOT_GIVEN)
        written = {case.where: " ".join(cells[case.where].get(column, "").split()) for case in cases}
        groups[column] = {where: spellings.setdefault(_folded(cell), cell) for where, cell in written.items()}
        if (count := len({*groups[column].values()})) > MAX_GROUPS:
            raise UsageError(f"'{column}' has {count} different values, and the limit for --group-by is {MAX_GROUPS}")
    return groups


def measure_by(groups: Groups, answers: list[Answer]) -> dict[str, Any]:
    """An image is in the group of its worst row."""
    return measure_groups(
        [replace(each, groups={name: rows[each.case.where] for name, rows in groups.items()}) for each in answers]
    )


def _folded(text: str) -> str:
    return " ".join(normalize("NFKC", text).casefold().split())
