"""Mini-MIAS: `Info.txt` beside 1,024 px PGM files."""

import re
from pathlib import Path

from mammo_export.importing.draft import DraftManifest
from mammo_export.workspace.errors import DataError

_SIDE = 1024
_LINE = re.compile(r"\s*mdb(\d{3})\s+[FGD]\s+([A-Z]{4})(?:\s+([BM]))?(?:\s+(\d+)\s+(\d+)\s+(\d+))?")
_LABELS = {None: "normal", "B": "benign", "M": "malignant"}


def import_mias(draft: DraftManifest, folder: Path, calcifications: bool) -> None:
    info = next(iter(sorted(folder.rglob("[Ii]nfo.txt"))), None)
    if not info:
        raise DataError(f"{folder} holds no Info.txt")
    files = {file.stem: file for file in folder.rglob("mdb*.pgm")}
    for number, line in enumerate(info.read_text(encoding="latin-1").splitlines(), 1):
        if not (match := _LINE.match(line)):
            continue
        where, name, box = f"{info}, row {number}", f"mdb{match[1]}", {}
        if match[2] == "CALC" and not calcifications:
            draft.leave_out(where, "calcifications")
        elif name not in files:
            draft.leave_out(where, "no image matches it")
        else:
            if match[4]:  # a centre, from the bottom left, and a radius
                x, y, radius = map(int, match.group(4, 5, 6))
                box = {"x": x - radius, "y": _SIDE - y - radius, "width": 2 * radius, "height": 2 * radius}
            # The films are oblique views in pairs: by the set's own notes, a patient's right breast and then her left.
            pair, is_left = divmod(int(match[1]) + 1, 2)
            cells = {"patient": f"MIAS{pair:03}", "side": "left" if is_left else "right", "view": "MLO"}
            draft.add(where, files[name], _LABELS[match[3]], **cells, **box)
