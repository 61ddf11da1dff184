"""The manifest: a table with a row per lesion. Both commands read it through this module."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from unicodedata import normalize

from mammo_infer.domain.descriptors import BLANKS, DESCRIPTOR_NAMES, Descriptors
from mammo_infer.domain.errors import ManifestError, UsageError
from mammo_infer.domain.facts import parse_side
from mammo_infer.domain.geometry import Box
from mammo_infer.inputs.boxes import parse_box
from mammo_infer.inputs.tables import read_table

LABELS = {
    "benign": "benign",
    "benign_without_callback": "benign",
    "malignant": "malignant",
    "normal": "normal",
}
SPLITS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
_VIEW_SPELLINGS = {"CC": "[LR]?CC|CRANIOCAUDAL", "MLO": "[LR]?MLO|MEDIOLATERALOBLIQUE"}


@dataclass(frozen=True)
class Row:
    where: str
    image: Path
    box: Box | None
    mask: Path | None
    patient: str | None
    label: str | None
    split: str | None
    side: str | None
    view: str | None
    descriptors: Descriptors
    columns: dict[str, str]


@dataclass(frozen=True)
class BadRow:
    image: Path
    problem: str
    columns: dict[str, str]


def read_rows(path: Path) -> list[Row | BadRow]:
    """Every row in order, so that a caller can go on past a bad one."""
    header, lines = read_table(path, "image")
    for name, count in Counter(header).items():
        if count > 1:
            raise ManifestError(f"{path}: two columns are named '{name}'; rename one")
    lines = [(number, cells) for number, cells in lines if [cell.lower() for cell in cells] != header]
    if not lines:
        raise ManifestError(f"{path}: no rows under the header")

    rows: list[Row | BadRow] = []
    for number, cells in lines:
        where = f"{path}, row {number}"
        columns = {name: cell for name, cell in zip_longest(header, cells, fillvalue="") if name}
        try:
            if any(cells[len(header) :]):
                raise UsageError("more cells than the header has; quote a value that holds the separator")
            rows.append(parse_row(where, columns, path.parent))
        except UsageError as error:
            rows.append(BadRow(path.parent / columns["image"].replace("\\", "/"), f"{where}: {error}", columns))
    return rows


def read_manifest(path: Path) -> list[Row]:
    """Every row, or an error that names the first few bad ones."""
    rows = read_rows(path)
    if problems := [row.problem for row in rows if isinstance(row, BadRow)]:
        more = [f"and {len(problems) - 5} more"] if len(problems) > 5 else []
        raise ManifestError("\n".join(problems[:5] + more))
    return [row for row in rows if isinstance(row, Row)]


def parse_row(where: str, columns: dict[str, str], folder: Path) -> Row:
    given = {name: cell for name, cell in columns.items() if cell.lower() not in BLANKS}
    image = _locate(given.get("image", ""), folder)
    if image is None:
        raise UsageError("'image' is empty")
    return Row(
        where=where,
        image=image,
        box=parse_box(columns),
        mask=_locate(given.get("mask", ""), folder),
        patient=given.get("patient"),
        label=_word("label", given.get("label"), LABELS),
        split=_word("split", given.get("split"), SPLITS),
        side=parse_side(given.get("side", "")),
        view=parse_view(given.get("view", "")),
        descriptors=Descriptors.parse(**{name: given.get(name) for name in DESCRIPTOR_NAMES}),
        columns=columns,
    )


def _locate(cell: str, folder: Path) -> Path | None:
    if re.search(r"[\x00-\x1f]", cell):
        raise UsageError(f"the path {cell!r} holds a control character")
    path = Path(cell.replace("\\", "/"))
    if re.match(r"[A-Za-z]:[\\/]", cell) and not path.is_absolute():
        raise UsageError(f"{cell} is on a Windows drive; write paths relative to the table")
    if cell.isascii():
        return folder / path if cell else None
    # macOS stores an accent apart from its letter, and Excel does not.
    spellings = [folder / path, *(folder / normalize(form, str(path)) for form in ("NFC", "NFD"))]
    return next(filter(os.path.exists, spellings), spellings[0])


def _word(name: str, cell: str | None, meanings: dict[str, str]) -> str | None:
    if cell is None:
        return None
    word = re.sub(r"[\s-]+", "_", normalize("NFKC", cell).lower())
    if word not in meanings:
        raise UsageError(f"unknown {name} {cell!r}; use {', '.join(dict.fromkeys(meanings.values()))}")
    return meanings[word]


def parse_view(cell: str) -> str | None:
    """In DICOM's letters, also from its full name or from a hanging label such as L-CC. Any other is kept."""
    if cell.lower() in BLANKS:
        return None
    letters = re.sub(r"[\s_-]", "", cell.upper())
    return next((view for view, pattern in _VIEW_SPELLINGS.items() if re.fullmatch(pattern, letters)), cell.upper())
