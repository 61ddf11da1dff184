"""The views and lesions that the `views` stage stored, read back from disk as they are needed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mammo_export.data.cases import load_descriptors
from mammo_export.files import read_json
from mammo_infer.descriptors import Descriptors
from mammo_infer.geometry import Box, Mapping
from mammo_infer.preprocess.breast import Breast
from mammo_infer.preprocess.view import View

INDEX_FILE = "index.json"


@dataclass(frozen=True)
class Lesion:
    image: "StoredImage"
    box: Box
    malignant: bool
    descriptors: Descriptors


@dataclass(frozen=True)
class StoredImage:
    folder: Path
    record: dict[str, Any]

    @property
    def patient(self) -> str:
        return str(self.record["patient"])

    @property
    def is_crop(self) -> bool:
        return bool(self.record["is_crop"])

    @cached_property
    def lesions(self) -> list[Lesion]:
        """With boxes in the view's pixels."""
        return [
            Lesion(self, Box(*lesion["box"]), lesion["malignant"], load_descriptors(lesion["descriptors"]))
            for lesion in self.record["lesions"]
        ]

    def view(self) -> View:
        record, stem = self.record, self.folder / self.record["stem"]
        mask = np.load(f"{stem}-mask.npy", mmap_mode="r")
        breast = Breast(mask, Box(*record["breast"][0]), *record["breast"][1:])
        return View(np.load(f"{stem}.npy", mmap_mode="r"), Mapping(*record["mapping"]), Box(*record["source"]), breast)


def load_images(folder: Path, roles: Iterable[str]) -> list[StoredImage]:
    wanted = set(roles)
    return [StoredImage(folder, record) for record in read_json(folder / INDEX_FILE) if record["role"] in wanted]


def load_mammograms(folder: Path, roles: Iterable[str]) -> list[StoredImage]:
    return [image for image in load_images(folder, roles) if not image.is_crop]


def load_lesions(folder: Path, roles: Iterable[str]) -> list[Lesion]:
    return [lesion for image in load_images(folder, roles) for lesion in image.lesions]


def labels_of(lesions: Sequence[Lesion]) -> np.ndarray:
    return np.array([lesion.malignant for lesion in lesions], np.float32)


def without_crops(lesions: list[Lesion]) -> list[Lesion]:
    """Each lesion once: as it lies in its mammogram, unless its patient has only crops."""
    with_mammograms = {lesion.image.patient for lesion in lesions if not lesion.image.is_crop}
    return [lesion for lesion in lesions if not lesion.image.is_crop or lesion.image.patient not in with_mammograms]
