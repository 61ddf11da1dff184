"""JSON files, as the stages pass them on."""

import json
from pathlib import Path
from typing import Any

from mammo_infer.reports.files import replacing


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path: Path, content: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8", newline="\n")
