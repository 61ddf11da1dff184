"""Text tables and workbooks as rows of text, under the header that names a given column."""

import csv
import io
import logging
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from mammo_infer.domain.errors import ManifestError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_TABLE_BYTES = 100_000_000
MAX_CELLS = 20_000_000
MAX_TITLE_ROWS = 50
_ENCODINGS = ("utf-8", "windows-1252")  # in this order, unless a byte-order mark says otherwise

# None stands for a row that can't be split into cells.
NumberedRows = Iterator[tuple[int, list[str] | None]]
Table = tuple[list[str], list[tuple[int, list[str]]]]

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # it would print what our error says


def read_table(path: Path, key: str) -> Table:
    """The lower-case column names, and each row that isn't empty with its number in the file.

    Columns with no name are left out. A line of text that runs on past the header gets one cell more than it.
    """
    try:
        if (size := path.stat().st_size) > MAX_TABLE_BYTES:
            raise ManifestError(f"larger than {MAX_TABLE_BYTES // 10**6} MB; split it")
        if not size and path.is_file():
            raise ManifestError("empty file")
        table = (_read_workbook if path.suffix.lower() == ".xlsx" else _read_text)(path.read_bytes(), key)
    except OSError as error:
        raise ManifestError(f"{path}: {error.strerror}") from error
    except ManifestError as error:
        raise ManifestError(f"{path}{', ' if str(error).startswith('row ') else ': '}{error}") from error
    if not table:
        raise ManifestError(f"{path}: no column is named '{key}'")
    return table


def _read_text(content: bytes, key: str) -> Table | None:
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
    if text and (decoded.contains_replacement_characters or not encoding.startswith(("utf", *_ENCODINGS))):
        raise ManifestError("not UTF-8, UTF-16 or Windows-1252 text; save it as 'CSV UTF-8' or xlsx")
    for delimiter in ",;\t|":
        rows = _csv_rows(text, delimiter)
        if found := _find_header(rows, key):
            _, header = found
            return _collect(header, _named_cells(rows, header))
    if "\0" in text:
        raise ManifestError("not text, or UTF-16 without its byte-order mark; save it as 'CSV UTF-8' or xlsx")
    return None


def _read_workbook(content: bytes, key: str) -> Table | None:
    from mammo_infer.inputs.workbooks import open_workbook

    with open_workbook(content, MAX_TABLE_BYTES) as sheets:
        for sheet in sheets:
            if found := _find_header(sheet.top_rows(MAX_TITLE_ROWS + 1), key):
                number, header = found
                return _collect(header, sheet.rows_below(number, _named_columns(header)))
    return None


def _find_header(rows: NumberedRows, key: str) -> tuple[int, list[str]] | None:
    for number, cells in rows:
        names = [cell.strip().lower() for cell in cells or ()]
        if key in names:
            return number, names
        if number > MAX_TITLE_ROWS:
            break
    return None


def _named_columns(header: list[str]) -> list[int]:
    return [index for index, name in enumerate(header) if name]


def _collect(header: list[str], rows: Iterator[tuple[int, list[str]]]) -> Table:
    names, filled, characters = list(filter(None, header)), [], 0
    for number, cells in rows:
        # A workbook stores a text once, however many cells show it.
        if (characters := characters + sum(map(len, cells))) > MAX_TABLE_BYTES:
            raise ManifestError(f"its cells hold over {MAX_TABLE_BYTES // 10**6} MB of text; split it")
        if any(cells := [cell.strip() for cell in cells]):
            filled.append((number, cells))
        if len(filled) * len(names) > MAX_CELLS:
            raise ManifestError(f"over the limit of {MAX_CELLS // 10**6} million cells; split it")
    return names, filled


def _csv_rows(text: str, delimiter: str) -> NumberedRows:
    # Strict, because a quote that is never closed would silently swallow the rows below it.
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    for number in count(1):
        try:
            yield number, next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield number, None


def _named_cells(rows: NumberedRows, header: list[str]) -> Iterator[tuple[int, list[str]]]:
    columns = _named_columns(header)
    for number, cells in rows:
        if cells is None:
            raise ManifestError(f"row {number}: can't be split into cells; look for a stray quote")
        surplus = "".join(cells[len(header) :]).strip()
        named = [cells[index] for index in columns[: len(cells)] if index < len(cells)]
        yield number, [*named, surplus] if surplus else named
