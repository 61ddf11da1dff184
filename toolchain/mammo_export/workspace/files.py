"""JSON files, as the stages pass them on."""

import json
from pathlib import Path
from typing import Any

from mammo_infer.reports.files import replacing


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path: Path, content: object) -> None:
    """A file that says the same already is left alone, as each repeated run stores its rows again."""
    encoded = (json.dumps(content, indent=1, allow_nan=False) + "\n").encode()
    if not path.is_file() or path.read_bytes() != encoded:
        with replacing(path) as draft:
            draft.write_bytes(encoded)
