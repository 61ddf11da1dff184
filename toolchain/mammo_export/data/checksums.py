"""What the rows' files hold, wherever they lie."""

import hashlib
import os
from collections import defaultdict
from dataclasses import astuple
from functools import cache
from pathlib import Path

from mammo_export.data.cases import Case
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import read_json, write_json
from mammo_export.workspace.progress import progress
from mammo_export.workspace.run_folder import key_digest

_REMEMBERED_FILE = ".checksums.json"


def checksum(case: Case, file: Path) -> str:
    return _read_checksum(file, _stamp(case, file))


def remembered_checksums(cases: list[Case], work: Path) -> dict[str, str]:
    """By path. Only files that changed since the run's last start are read, since they may be terabytes."""
    stored = work / _REMEMBERED_FILE
    known = read_json(stored) if stored.exists() else {}
    files = {str(file): (case, file) for case in cases for file in case.files}
    stamps = {name: _stamp(*each) for name, each in files.items()}
    changed = [name for name, stamp in stamps.items() if known.get(name, [None])[0] != stamp]
    for name in progress(changed, "checking the images", delay=2):
        known[name] = stamps[name], checksum(*files[name])
    if changed:
        write_json(stored, known)
    return {name: known[name][1] for name in files}


def rows_digest(cases: list[Case], checksums: dict[str, str], *more: object) -> str:
    """Of the rows and their files' content, with no path. Rows that share a file are told by its number."""
    numbers = {file: number for number, file in enumerate(dict.fromkeys(file for case in cases for file in case.files))}
    rows = [
        [case.patient, case.label, case.split, case.box, astuple(case.descriptors)]
        + [(numbers[file], checksums.get(str(file))) for file in case.files]
        for case in cases
    ]
    return key_digest([rows, *more])


def _stamp(case: Case, file: Path) -> str:
    try:
        status = file.stat()
    except OSError as error:
        raise DataError(f"{case.where}: {file}: {error.strerror}") from error
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@cache
def _read_checksum(file: Path, _stamp: str) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def image_contents(cases: list[Case]) -> dict[str, str]:
    """Equal for copies of one image. A file is opened only if another has its size."""
    by_size: dict[int, dict[str, Case]] = defaultdict(dict)
    for case in cases:
        if os.path.isfile(case.image):
            by_size[os.path.getsize(case.image)][case.image] = case
    alike = (case for group in by_size.values() if len(group) > 1 for case in group.values())
    return {case.image: checksum(case, Path(case.image)) for case in alike}
