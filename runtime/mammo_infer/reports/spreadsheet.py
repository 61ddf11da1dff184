"""CSV files in which text stays text when a spreadsheet opens them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mammo_infer.reports.files import replacing


@contextmanager
def csv_writer(path: Path, header: Iterable[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """A function that writes one row. The file appears only once the block has ended."""
    # Excel reads UTF-8 only after a BOM.
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        # Quoted, so that a spreadsheet which splits on semicolons finds no formula inside a cell.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)

        def write(row: Iterable[object]) -> None:
            writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in row)

        write(header)
        yield write


def _as_text(cell: str) -> str:
    is_formula = re.match(r"\s*[=+\-@]|[\t\r]", cell) and not re.fullmatch(r"-\d+(\.\d+)?", cell)
    return "'" + cell if is_formula else cell
