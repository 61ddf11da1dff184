"""An xlsx workbook's cells, in bounded memory and time. A small file can describe billions of them."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import IO, Any
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader

from mammo_infer.domain.errors import ManifestError

# A cell takes one to three XML elements.
MAX_ELEMENTS = 3_000_000
# openpyxl lets go of a row or a shared string once it has read it, and holds any other part whole.
_MAX_HELD_ELEMENTS = 300_000
_RELEASING = re.compile(rb"[<:](row|si)\b")
# It also fills in each cell to the left of the last one that is asked for.
_MAX_SPANNED_CELLS = 500_000_000
_LAST_ROW = 1 << 20
_WAY_OUT = "copy the table's own cells to a new workbook, or save them as CSV"


class _WeighedArchive(ZipFile):
    """Refuses a part before it is parsed. Those that are never opened, such as pictures, don't count."""

    def __init__(self, content: bytes, max_bytes: int) -> None:
        super().__init__(BytesIO(content))
        self._max_bytes, self._bytes, self._elements = max_bytes, 0, 0
        self._weighed: set[str] = set()

    def open(self, name: Any, *arguments: Any, **options: Any) -> IO[bytes]:
        if name not in self._weighed:
            self._weighed.add(name)
            self._weigh(name)
        return super().open(name, *arguments, **options)

    def _weigh(self, name: str) -> None:
        self._bytes += self.getinfo(name).file_size
        if self._bytes > self._max_bytes:
            raise ManifestError(f"it unpacks to more than the limit of {self._max_bytes // 10**6} MB; {_WAY_OUT}")
        held = 0
        with super().open(name) as part:
            while chunk := part.read(1 << 16):
                elements = chunk.count(b"<") - chunk.count(b"</")
                self._elements += elements
                held = 0 if _RELEASING.search(chunk) else held + elements
                if self._elements > MAX_ELEMENTS or held > _MAX_HELD_ELEMENTS:
                    raise ManifestError(f"over the limit for cells and formats, empty cells included; {_WAY_OUT}")


class Sheet:
    def __init__(self, worksheet: Any) -> None:
        self._worksheet = worksheet
        worksheet.reset_dimensions()  # some writers state too small a range

    def top_rows(self, count: int) -> Iterator[tuple[int, list[str]]]:
        for number, row in enumerate(self._worksheet.iter_rows(max_row=count, values_only=True), 1):
            yield number, list(map(_text, row))

    def rows_below(self, header: int, columns: list[int]) -> Iterator[tuple[int, list[str]]]:
        """Only the cells in those columns, which count from 0."""
        rows = self._worksheet.iter_rows(min_row=header + 1, max_col=columns[-1] + 1, values_only=True)
        previous, spanned = None, 0
        for number, row in enumerate(rows, header + 1):
            if number > _LAST_ROW or spanned > _MAX_SPANNED_CELLS:
                raise ManifestError(f"its table spans too many rows and columns; {_WAY_OUT}")
            if row is not previous:  # one object stands for all of the rows that are not stored
                previous, spanned = row, spanned + len(row) + 20 * len(columns)  # a cell that is read costs more
                yield number, [_text(row[index]) for index in columns]


@contextmanager
def open_workbook(content: bytes, max_bytes: int) -> Iterator[list[Sheet]]:
    """Sheets are parsed as they are read, so a fault in one is raised from this block."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which don't matter here
            reader = ExcelReader(BytesIO(content), read_only=True, data_only=True, keep_links=False)
            reader.archive = _WeighedArchive(content, max_bytes)
            reader.read()
            yield list(map(Sheet, reader.wb.worksheets))
    except ManifestError:
        raise
    except MemoryError as error:
        raise ManifestError(f"not enough memory to read it; {_WAY_OUT}") from error
    except Exception as error:  # zip, XML and openpyxl errors share no root
        raise ManifestError(f"not a readable xlsx workbook ({' '.join(str(error).split())})") from error


def _text(cell: object) -> str:
    return "" if cell is None else str(cell)
