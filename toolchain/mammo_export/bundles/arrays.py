"""Store a head as the runtime's `ArrayHead` loads it."""

from pathlib import Path

import numpy as np

from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import write_part
from mammo_infer.parts.heads.arrays import ArrayHead


def write_array_head(out: Path, kind: str, head: ArrayHead) -> None:
    write_json(out / f"{kind}.json", {name: np.asarray(values).tolist() for name, values in vars(head).items()})
    write_part(out, "head", {"kind": kind, "files": {kind: f"{kind}.json"}})
