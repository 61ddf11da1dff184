"""The views and lesions that the `views` stage stored, read back from disk as they are needed."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np

from mammo_export.data.cases import load_descriptors, worst_label
from mammo_export.workspace.files import read_json
from mammo_export.workspace.parts import stage_modality
from mammo_infer.domain.descriptors import NO_DESCRIPTORS, Descriptors
from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.image import Image
from mammo_infer.domain.modality import Modality
from mammo_infer.domain.view import Breast, Original, View

VIEWS_FILE = "index.json"
_Labelled = TypeVar("_Labelled", "Lesion", "StoredImage")


@dataclass(frozen=True)
class Lesion:
    image: "StoredImage"
    box: Box
    malignant: bool
    descriptors: Descriptors
    normal: bool = False
    # Its box is the finder's or the breast's, and its label the image's.
    marked: bool = False

    @property
    def key(self) -> str:
        """The same in every stage's copy of the views."""
        return f"{Path(self.image.record['stem']).name} {[round(each, 2) for each in self.box]}"

    @property
    def label(self) -> str:
        return "malignant" if self.malignant else "normal" if self.normal else "benign"


@dataclass(frozen=True)
class StoredImage:
    folder: Path
    record: dict[str, Any]
    modality: Modality

    @property
    def patient(self) -> str:
        return str(self.record["patient"])

    @property
    def is_crop(self) -> bool:
        return bool(self.record["is_crop"])

    @cached_property
    def lesions(self) -> list[Lesion]:
        """What the classifier learns from, with boxes in the view's pixels."""
        return [self._lesion(stored) for stored in self.record["lesions"]]

    @property
    def false_alarms(self) -> list[Lesion]:
        """For training only: they are in no figure, and calibrate nothing."""
        return [self._lesion(stored) for stored in self.record.get("false_alarms", [])]

    @property
    def normal_tissue(self) -> list[Lesion]:
        """The boxes of normal rows on a whole image. They calibrate, and no network learns from them."""
        return [self._lesion(stored) for stored in self.record.get("normal_tissue", [])]

    def _lesion(self, stored: dict[str, Any]) -> Lesion:
        parsed: dict[str, Any] = {"box": Box(*stored["box"]), "descriptors": load_descriptors(stored["descriptors"])}
        return Lesion(self, **stored | parsed)

    @property
    def masses(self) -> list[Lesion]:
        """Those whose box the manifest gave."""
        return [lesion for lesion in self.lesions if not (lesion.marked or lesion.normal)]

    @property
    def fully_boxed(self) -> bool:
        return "unboxed" not in self.record

    @property
    def label(self) -> str:
        boxed = ["malignant" if mass.malignant else "benign" for mass in self.masses]
        return worst_label([*boxed, self.record.get("unboxed", "normal")])

    @property
    def malignant(self) -> bool:
        return self.label == "malignant"

    @property
    def main_mass(self) -> Box | None:
        """Of an image that is classified whole: the largest boxed mass among those with its label."""
        return Box(*self.record["main_mass"]) if "main_mass" in self.record else None

    def shared_record(self) -> dict[str, Any]:
        """For another stage's index. The pixels stay where they are."""
        return self.record | {"stem": f"../{self.folder.name}/{self.record['stem']}"}

    def outline(self) -> np.ndarray:
        """Ones inside its lesions: by their masks, or else by the ellipses in their boxes."""
        if (masks := self.folder / f"{self.record['stem']}-outline.npy").exists():
            return np.load(masks)
        inside = np.zeros(self.view().pixels.shape, np.uint8)
        for lesion in self.lesions:
            cv2.ellipse(inside, (lesion.box.centre, lesion.box[2:], 0), 1, cv2.FILLED)
        return inside

    def view(self) -> View:
        record, stem = self.record, self.folder / self.record["stem"]
        mask = np.load(f"{stem}-mask.npy", mmap_mode="r")
        breast = Breast(mask, Box(*record["breast"][0]), *record["breast"][1:])
        pixels = np.load(f"{stem}.npy", mmap_mode="r")
        kept = record.get("original")
        original = Original(Image(np.load(f"{stem}-original.npy", mmap_mode="r")), Mapping(*kept)) if kept else None
        return self.modality.view_class(pixels, Mapping(*record["mapping"]), Box(*record["source"]), breast, original)


def lesion_record(box: Box, label: str, descriptors: Descriptors = NO_DESCRIPTORS, **flags: bool) -> dict[str, Any]:
    normal = {"normal": True} if label == "normal" else {}
    return {"box": box, "malignant": label == "malignant", "descriptors": asdict(descriptors), **normal, **flags}


def load_images(folder: Path, roles: Iterable[str]) -> list[StoredImage]:
    wanted, modality = set(roles), stage_modality(folder)
    return [
        StoredImage(folder, record, modality) for record in read_json(folder / VIEWS_FILE) if record["role"] in wanted
    ]


def load_whole_images(folder: Path, roles: Iterable[str]) -> list[StoredImage]:
    return [image for image in load_images(folder, roles) if not image.is_crop]


def load_lesions(folder: Path, roles: Iterable[str]) -> list[Lesion]:
    return [lesion for image in load_images(folder, roles) for lesion in image.lesions]


def load_false_alarms(folder: Path, roles: Iterable[str]) -> list[Lesion]:
    return [mark for image in load_images(folder, roles) for mark in image.false_alarms]


def labels_of(lesions: Sequence[Lesion]) -> np.ndarray:
    return np.array([lesion.malignant for lesion in lesions], np.float32)


def without_crops(lesions: list[Lesion]) -> list[Lesion]:
    """Each lesion once: as it lies in its mammogram, unless its patient has only crops."""
    with_mammograms = {lesion.image.patient for lesion in lesions if not lesion.image.is_crop}
    return [lesion for lesion in lesions if not lesion.image.is_crop or lesion.image.patient not in with_mammograms]


def calibration_lesions(images: Sequence[StoredImage]) -> list[Lesion]:
    """Each lesion once, and all normal tissue: a crop of that is no copy of a mass in its patient's mammograms."""
    lesions = [lesion for image in images for lesion in (*image.lesions, *image.normal_tissue)]
    once = set(map(id, without_crops([lesion for lesion in lesions if not lesion.normal])))
    return [lesion for lesion in lesions if lesion.normal or id(lesion) in once]


def has_three_classes(lesions: Sequence[Lesion]) -> bool:
    return {lesion.normal for lesion in lesions if not lesion.malignant} == {True, False}


def evenly(lesions: list[_Labelled], limit: int) -> list[_Labelled]:
    """At most `limit`, from all over the list, in the classes' proportions."""
    if len(lesions) <= limit:
        return lesions
    ordered = sorted(lesions, key=lambda lesion: lesion.malignant)
    return [ordered[index] for index in np.linspace(0, len(ordered) - 1, limit).astype(int)]
