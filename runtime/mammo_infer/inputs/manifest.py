"""The manifest: a table with a row per lesion. Both commands read it through this module."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from mammo_infer.domain.descriptors import BLANKS, DESCRIPTOR_NAMES, Descriptors
from mammo_infer.domain.errors import ManifestError, UsageError
from mammo_infer.domain.geometry import Box
from mammo_infer.inputs.tables import read_table

BOX_COLUMNS = ("x", "y", "width", "height")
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


@dataclass(frozen=True)
class Row:
    where: str
    image: Path
    box: Box | None
    mask: Path | None
    patient: str | None
    label: str | None
    split: str | None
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
    for name in header:
        if name and header.count(name) > 1:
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
        box=_box(given) if {"x", "y"} & columns.keys() else None,  # or width and height are the image's
        mask=_locate(given.get("mask", ""), folder),
        patient=given.get("patient"),
        label=_word("label", given.get("label"), LABELS),
        split=_word("split", given.get("split"), SPLITS),
        descriptors=Descriptors.parse(**{name: given.get(name) for name in DESCRIPTOR_NAMES}),
        columns=columns,
    )


def _locate(cell: str, folder: Path) -> Path | None:
    if re.search(r"[\x00-\x1f]", cell):
        raise UsageError(f"the path {cell!r} holds a control character")
    path = Path(cell.replace("\\", "/"))
    if re.match(r"[A-Za-z]:[\\/]", cell) and not path.is_absolute():
        raise UsageError(f"{cell} is on a Windows drive; write paths relative to the table")
    return folder / path if cell else None


def _word(name: str, cell: str | None, meanings: dict[str, str]) -> str | None:
    if cell is None:
        return None
    word = re.sub(r"[\s-]+", "_", cell.lower())
    if word not in meanings:
        raise UsageError(f"unknown {name} {cell!r}; use {', '.join(dict.fromkeys(meanings.values()))}")
    return meanings[word]


def _box(given: dict[str, str]) -> Box | None:
    missing = [name for name in BOX_COLUMNS if name not in given]
    if len(missing) == len(BOX_COLUMNS):
        return None
    if missing:
        raise UsageError(f"a box needs x, y, width and height, and has no {' or '.join(missing)}")
    box = Box(*(_number(name, given[name]) for name in BOX_COLUMNS))
    if min(box.width, box.height) <= 1:
        raise UsageError("a box's width and height are in pixels, and must be more than 1")
    return box


def _number(name: str, cell: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}|[1-9]\.\d{3}", cell):
        raise UsageError(f"{name} {cell!r} may hold a thousands separator; write whole pixels without one")
    text = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(r"[+-]?\d{1,9}(\.\d*)?([eE][+-]?0?\d)?", text):
        raise UsageError(f"{name} {cell!r} is not a number of pixels")
    number = float(text)
    return int(number) if number.is_integer() else number
