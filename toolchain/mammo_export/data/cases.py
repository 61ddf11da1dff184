"""Manifest rows, checked for training and stored for the stages."""

import os
import re
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import read_json, write_json
from mammo_infer.domain.descriptors import DESCRIPTOR_NAMES, Descriptors
from mammo_infer.domain.errors import MammoError
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import View
from mammo_infer.inputs.boxes import BOX_COLUMNS
from mammo_infer.inputs.manifest import Row, read_manifest
from mammo_infer.modalities import DEFAULT_MODALITY, modality_named
from mammo_infer.modalities.reading import read_as
from mammo_infer.reports.spreadsheet import csv_writer

CASES_FILE = "cases.json"
CLASSES = ("normal", "benign", "malignant")


@dataclass(frozen=True)
class Case:
    """One lesion, or one image with none."""

    where: str
    image: str
    patient: str
    label: str
    box: Box | None
    mask: str | None
    descriptors: Descriptors
    split: str | None
    side: str | None = None
    view: str | None = None

    @property
    def malignant(self) -> bool:
        return self.label == "malignant"

    @property
    def manifest(self) -> str:
        return self.where.rpartition(", row ")[0]

    @property
    def files(self) -> list[Path]:
        return [Path(self.image), *([Path(self.mask)] if self.mask else [])]

    def box_on(self, view: View) -> Box | None:
        """What to classify, in the image's pixels: the lesion, or all of a small crop. Normal tissue must be a crop."""
        box = self.box if self.label == "normal" else self.lesion_box(view.source)
        if self.label == "normal" and box and not view.is_crop_of(view.mapping.to_copy(box)):
            return None
        return box or (view.source if view.is_tiny else None)

    def read_mask(self) -> np.ndarray:
        try:
            mask = read_as(str(self.mask), modality_named(DEFAULT_MODALITY)).pixels
        except MammoError as error:
            raise DataError(f"{self.where}: {self.mask}: {error}") from error
        return (mask > mask.max() / 2).astype(np.uint8)

    def lesion_box(self, frame: Box) -> Box | None:
        """The row's box, or else the one around its mask, in the pixels of an image of size `frame`."""
        if self.label == "normal":
            return None
        if self.box or not self.mask:
            return self.box
        mask = self.read_mask()
        x, y, width, height = cv2.boundingRect(mask)
        if not width:
            raise DataError(f"{self.where}: the mask {self.mask} is empty")
        across, down = frame.width / mask.shape[1], frame.height / mask.shape[0]
        return Box(x * across, y * down, width * across, height * down)


def worst_label(labels: Iterable[str]) -> str:
    return max(labels, key=CLASSES.index)


def read_cases(manifests: list[Path]) -> list[Case]:
    return [to_case(row) for manifest in manifests for row in read_manifest(manifest)]


def patient_id(written: str) -> str:
    """p_001 and P_001 must not end up on two sides, nor 007 and the 7 that a spreadsheet makes of it."""
    return re.sub(r"^0+(?=\d+$)", "", " ".join(written.upper().split()))


def to_case(row: Row) -> Case:
    if row.patient is None or row.label is None:
        raise DataError(f"{row.where}: needs a 'patient' and a 'label'")
    if row.split is None and "split" in row.columns:
        raise DataError(f"{row.where}: 'split' is empty; fill it in, or remove the column to have one drawn")
    return Case(
        where=row.where,
        image=str(row.image.resolve()),
        patient=patient_id(row.patient),
        label=row.label,
        box=row.box,
        mask=str(row.mask.resolve())
        if row.mask and row.label != "normal" and (not row.box or row.mask.is_file())
        else None,
        descriptors=row.descriptors,
        split=row.split,
        side=row.side,
        view=row.view,
    )


def relative_path(file: str | Path, folder: Path) -> str:
    """With a leading dot, so that no name looks like a formula."""
    return os.path.join(".", os.path.relpath(file, folder.resolve()))


def write_manifest(path: Path, cases: list[Case], relative: bool = False) -> None:
    def place(file: str | None) -> str | None:
        return relative_path(file, path.parent) if file and relative else file

    header = ["image", "patient", "label", "split", *BOX_COLUMNS, "mask", *DESCRIPTOR_NAMES, "side", "view"]
    rows = [
        [place(case.image), case.patient, case.label, case.split, *(case.box or [None] * 4), place(case.mask)]
        + ["-".join(value) or None if isinstance(value, tuple) else value for value in astuple(case.descriptors)]
        + [case.side, case.view]
        for case in cases
    ]
    filled = [index < 3 or any(row[index] is not None for row in rows) for index in range(len(header))]
    with csv_writer(path, compress(header, filled)) as write:
        for row in rows:
            write(compress(row, filled))


def save_cases(folder: Path, cases: list[Case]) -> None:
    write_json(folder / CASES_FILE, [asdict(case) for case in cases])


def load_cases(folder: Path) -> list[Case]:
    return [
        Case(
            **stored
            | {"box": stored["box"] and Box(*stored["box"]), "descriptors": load_descriptors(stored["descriptors"])}
        )
        for stored in read_json(folder / CASES_FILE)
    ]


def load_descriptors(stored: dict[str, Any]) -> Descriptors:
    return replace(Descriptors(**stored), shape=tuple(stored["shape"]), margins=tuple(stored["margins"]))
