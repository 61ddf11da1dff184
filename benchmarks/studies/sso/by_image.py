"""Copy a manifest's training rows with each image as its own patient, to measure what that mistake is worth."""

import sys
from dataclasses import replace
from pathlib import Path

from mammo_export.data.cases import read_cases, write_manifest

if __name__ == "__main__":
    source, copy = map(Path, sys.argv[1:])
    training = [case for case in read_cases([source]) if case.split != "test"]
    copy.parent.mkdir(parents=True, exist_ok=True)
    write_manifest(copy, [replace(case, patient=Path(case.image).stem) for case in training])
