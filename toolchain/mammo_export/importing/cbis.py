"""CBIS-DDSM as TCIA's downloader leaves it, with its four case description tables.

The tables' paths match no download, and often swap the crop and the mask. Only their first part can be trusted: it
names the folder of a mammogram, or of one lesion's crop and mask.
"""

import re
from collections import defaultdict
from pathlib import Path

import pydicom

from mammo_export.importing.draft import DraftManifest
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.progress import progress
from mammo_infer.domain.errors import InputError
from mammo_infer.images.decoding import decoding
from mammo_infer.inputs.tables import read_table

KINDS = {"masses": ("mass",), "calcifications": ("calc",), "all": ("mass", "calc")}
_SUBJECT = re.compile(r"(Mass|Calc)-(Training|Test)_P_\d+_(LEFT|RIGHT)_(CC|MLO)(_\d+)?")
_COLUMNS = {"shape": "mass shape", "margins": "mass margins", "assessment": "assessment", "subtlety": "subtlety"}


def import_cbis(draft: DraftManifest, download: Path, tables: Path, lesions: str, crops: bool) -> None:
    files = defaultdict(list)
    for file in sorted(download.rglob("*.dcm")):
        if subject := next((part for part in reversed(file.parts) if _SUBJECT.fullmatch(part)), None):
            files[subject].append(file)
    by_mammogram = defaultdict(list)
    for where, row in (each for kind in KINDS[lesions] for each in _rows(tables, kind)):
        by_mammogram[row["image file path"].split("/")[0]].append((where, row))

    for subject in progress(list(by_mammogram), "matching files"):
        rows = by_mammogram[subject]
        parts = [_crop_and_mask(files[f"{subject}_{row['abnormality id']}"]) for _, row in rows]
        for (where, row), (crop, mask) in zip(rows, parts, strict=True):
            cells = {name: row.get(column) for name, column in _COLUMNS.items()}
            cells |= {"patient": row["patient_id"], "split": "test" if "-Test_" in subject else "train"}
            if named := _SUBJECT.fullmatch(subject):
                cells |= {"side": named[3], "view": named[4]}
            cells["density"] = row.get("breast_density") or row.get("breast density")
            if crops and crop:
                path, width, height = crop
                draft.add(where, path, row["pathology"], x=0, y=0, width=width, height=height, **cells)
            elif crops:
                draft.leave_out(where, "its crop is missing or damaged")
            elif len(files[subject]) != 1:
                draft.leave_out(where, "its mammogram is missing" + " (its crop is here: see --crops)" * bool(crop))
            elif not all(mask for _, mask in parts):  # or that lesion would be learnt as normal tissue
                draft.leave_out(where, "a mask of its mammogram is missing or damaged")
            else:
                draft.add(where, files[subject][0], row["pathology"], mask=mask, **cells)


def _rows(tables: Path, kind: str) -> list[tuple[str, dict[str, str]]]:
    rows = []
    for split in ("train", "test"):
        name = f"{kind}_case_description_{split}_set.csv"
        if not (path := next(tables.rglob(name), None)):
            raise DataError(f"{tables} holds no {name}; get it from the collection's page, and see --tables")
        header, lines = read_table(path, "image file path")
        if missing := {"patient_id", "abnormality id", "pathology"} - set(header):
            raise DataError(f"{path}: no column is named '{min(missing)}'")
        rows += [
            (f"{path}, row {number}", defaultdict(str, zip(header, cells, strict=False))) for number, cells in lines
        ]
    return list(rows)


def _crop_and_mask(files: list[Path]) -> tuple[tuple[Path, int, int] | None, Path | None]:
    """The crop with its size, and the mask: the larger of two files or, alone, one of 8 bits."""
    try:
        with decoding():
            headers = {file: pydicom.dcmread(file, stop_before_pixels=True) for file in files}
            files = sorted(files, key=lambda file: headers[file].Rows * headers[file].Columns)
            mask = files.pop() if len(files) == 2 or (files and headers[files[0]].BitsAllocated == 8) else None
    except InputError:
        return None, None
    return (files[0], headers[files[0]].Columns, headers[files[0]].Rows) if len(files) == 1 else None, mask
