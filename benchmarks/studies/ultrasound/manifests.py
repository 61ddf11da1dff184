"""From BUSI and BUS-UCLM, write the manifests that the ultrasound figures come from: `manifests.py DATA OUT`.

The test patients are the fifth that `mammo-export run` would draw. The cross-hospital manifests hold none of them.
"""

import sys
from dataclasses import replace
from pathlib import Path

from mammo_export.data.cases import Case, to_case, write_manifest
from mammo_export.data.roles import TEST, locked_away
from mammo_infer.inputs.manifest import read_manifest

HOSPITALS = ("busi", "bus-uclm")


def usable(manifest: Path) -> tuple[list[Case], list[Case]]:
    """What is trained on, and the part of that which is measured: the runtime refuses Doppler in its true colours."""
    trained, measured = [], []
    for row in read_manifest(manifest):
        columns = row.columns
        if not (columns.get("objection") or columns.get("combined") == "True") and (row.box or row.label == "normal"):
            trained.append(to_case(row))
            if columns.get("doppler") != "True" and "doppler" not in columns.get("annotation", ""):
                measured.append(trained[-1])
    return trained, measured


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    train, others, test = {}, {}, {}
    for name in HOSPITALS:
        trained, measured = usable(data / name / "images.csv")
        locked = locked_away(trained, 0.2, {})
        train[name] = [replace(case, split="train") for case in trained if case.patient not in locked]
        others[name] = [replace(case, split=TEST) for case in measured if case.patient not in locked]
        test[name] = [replace(case, split=TEST) for case in measured if case.patient in locked]
        write_manifest(out / f"test-{name}.csv", test[name])
    for name, other in zip(HOSPITALS, HOSPITALS[::-1], strict=True):
        write_manifest(out / f"{name}-to-{other}.csv", train[name] + others[other])
    write_manifest(out / "both.csv", [case for group in (*train.values(), *test.values()) for case in group])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
