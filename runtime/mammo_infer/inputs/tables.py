"""CSV and xlsx files as rows of text, under the header that names a given column."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from mammo_infer.domain.errors import ManifestError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_TABLE_BYTES = 100_000_000
MAX_TITLE_ROWS = 50

# None stands for a row that can't be split into cells.
NumberedRows = Iterator[tuple[int, list[str] | None]]


def read_table(path: Path, key: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The lower-case column names, and each row that isn't empty with its number in the file."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise ManifestError(f"{path}: larger than {MAX_TABLE_BYTES // 10**6} MB; split it")
        for rows in _sheets(path) if path.suffix.lower() == ".xlsx" else _dialects(path):
            if header := _skip_to_header(rows, key):
                return header, list(_filled(rows, path))
    except OSError as error:
        raise ManifestError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ManifestError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8' or xlsx") from error
    raise ManifestError(f"{path}: no column is named '{key}'")


def _skip_to_header(rows: NumberedRows, key: str) -> list[str]:
    for number, cells in rows:
        names = [cell.lower() for cell in cells or ()]
        if key in names:
            return names
        if number > MAX_TITLE_ROWS:
            break
    return []


def _filled(rows: NumberedRows, path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, cells in rows:
        if cells is None:
            raise ManifestError(f"{path}, row {number}: can't be split into cells; look for a stray quote")
        if any(cells):
            yield number, cells


def _dialects(path: Path) -> Iterator[NumberedRows]:
    text = path.read_text(encoding="utf-8-sig")
    return (_csv_rows(text, delimiter) for delimiter in ",;\t|")


def _csv_rows(text: str, delimiter: str) -> NumberedRows:
    # Strict, because a quote that is never closed would silently swallow the rows below it.
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    for number in count(1):
        try:
            yield number, [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            yield number, None


def _sheets(path: Path) -> Iterator[NumberedRows]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()) > 5 * MAX_TABLE_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {5 * MAX_TABLE_BYTES // 10**6} MB")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which don't matter here
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            sheets = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some writers state too small a range
                sheets.append(list(sheet.iter_rows(values_only=True)))
    except Exception as error:  # zip, XML and openpyxl errors share no root
        raise ManifestError(f"{path}: not a readable xlsx workbook ({error})") from error
    for rows in sheets:
        yield enumerate((["" if cell is None else str(cell).strip() for cell in row] for row in rows), 1)
