"""The split stage's folder, whose rows hold paths and whose digest must not."""

from pathlib import Path

from mammo_export.data.cases import load_cases
from mammo_export.data.checksums import rows_digest
from mammo_export.data.roles import DEALT_FILE
from mammo_export.workspace.files import read_json

# One for each file of each row, in order.
CHECKSUMS_FILE = "checksums.json"


def split_digest(folder: Path) -> str:
    """Later stages are keyed by it, so they run again when an image changes, and not when it moves."""
    cases, listed = load_cases(folder), read_json(folder / CHECKSUMS_FILE)
    files = [str(file) for case in cases for file in case.files]
    dealt = read_json(folder / DEALT_FILE) if (folder / DEALT_FILE).exists() else None
    return rows_digest(cases, dict(zip(files, listed, strict=True)), dealt)
