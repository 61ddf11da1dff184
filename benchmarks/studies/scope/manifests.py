"""Write the manifests that the shipped scope checks learn from, and are measured on: `manifests.py DATA OUT`.

Where a set has no split, its test patients are the fifth that `mammo-export run` would draw.
"""

import sys
from dataclasses import replace
from pathlib import Path

from mammo_export.data.cases import to_case, write_manifest
from mammo_export.data.roles import TEST, locked_away
from mammo_infer.inputs.manifest import Row, read_rows

# Each manifest, the cells that its rows must have, and whether its boxes are tight enough to cut crops by.
_PLAIN_SCANS = {"objection": "", "combined": "False"}
SETS = {
    "cdd-cesm": ("cdd-cesm-training/mammograms.csv", {}, False),
    "busi": ("busi/images.csv", _PLAIN_SCANS, True),
    "bus-uclm": ("bus-uclm/images.csv", _PLAIN_SCANS, True),
    "shenzhen": ("shenzhen/images.csv", {}, False),
    "fetal-heads": ("other-organs/images.csv", {"organ": "fetal head"}, False),
    "carotids": ("other-organs/images.csv", {"organ": "carotid"}, False),
}


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, (manifest, wanted, boxed) in SETS.items():
        rows = [row for row in read_rows(data / manifest) if isinstance(row, Row)]  # a few boxes are a pixel wide
        rows = [row for row in rows if all(row.columns.get(key, value) == value for key, value in wanted.items())]
        cases = [
            to_case(replace(row, label=row.label or "normal", box=row.box if boxed else None, mask=None))
            for row in rows
        ]
        locked = locked_away(cases, 0.2, {})
        cases = [replace(case, split=TEST if case.patient in locked else "train") for case in cases]
        write_manifest(out / f"{name}.csv", cases)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
