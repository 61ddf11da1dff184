"""The settings and the index that every stage which makes views shares."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import AfterValidator, Field

from mammo_export.data.roles import FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import VIEWS_FILE, StoredImage, load_images, load_lesions, load_whole_images, without_crops
from mammo_export.workspace.contents import REPORT_FILE
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import write_part
from mammo_export.workspace.settings import Added, StageSettings
from mammo_infer.modalities import DEFAULT_MODALITY, MODALITIES, modality_named
from mammo_infer.parts.view import kind_of_view
from mammo_infer.preprocess.steps import STEPS, Step, apply_steps
from mammo_infer.preprocess.view import ViewSpec


def runnable_steps(steps: list[Step], bits: int) -> list[Step]:
    try:
        apply_steps(np.zeros((32, 32), f"uint{bits}"), steps)
    except (KeyError, TypeError, ValueError, cv2.error) as error:
        raise ValueError(f"each is one of {', '.join(STEPS)} with its arguments, and must take {bits} bits") from error
    return steps


def _known_modality(name: str) -> str:
    if name not in MODALITIES:
        raise ValueError(f"use one of {', '.join(MODALITIES)}")
    return name


class ViewSettings(StageSettings):
    size: int = Field(default=1024, ge=256, le=4096)
    """The most pixels on a view's long side."""
    steps: Annotated[list[Step], AfterValidator(partial(runnable_steps, bits=16))] = [{"step": "border"}]
    """The preprocessing steps that each view goes through."""
    modality: Added[Annotated[str, AfterValidator(_known_modality)]] = DEFAULT_MODALITY
    """`mammogram` or `ultrasound`."""
    whole: Added[bool] = False
    """Classify each image as a whole, with no finder."""
    unboxed: Added[bool] = False
    """Let through a lesion that has no box, for a `label-marks` stage."""
    originals: Added[bool] = False
    """Also store each image's own pixels, for a model that was trained elsewhere. It takes two bytes a pixel."""
    reduced: Added[bool] = False
    """Make a mammogram's view of the kind `reduced`, which is faster and steadier than `trimmed`."""

    @property
    def view_kinds(self) -> tuple[str, ...]:
        """Those that the recipe can work on."""
        modality = modality_named(self.modality)
        return (modality.whole_view_kind,) if self.whole else modality.view_kinds

    @property
    def view_kind(self) -> str:
        return self.view_kinds[-1 if self.reduced else 0]


def write_index(out: Path, records: list[dict[str, Any]], spec: ViewSpec, check: bool = True) -> None:
    write_json(out / VIEWS_FILE, records)
    write_part(out, "view", {"kind": kind_of_view(spec), "size": spec.size, "steps": spec.steps})
    write_json(out / REPORT_FILE, {"counts": {role: _count(out, role) for role in (FIT, VALIDATION, HELD_OUT)}})
    for role in (FIT, VALIDATION, HELD_OUT) if check else ():
        images = load_images(out, [role])
        tissue = [each for image in images for each in image.normal_tissue if role == HELD_OUT]
        if images and len({lesion.malignant for lesion in (*load_lesions(out, [role]), *tissue)}) < 2:
            raise DataError(f"the {role} patients need both malignant lesions and others; add patients")


def calibration_images(views: Path) -> list[StoredImage]:
    """Whatever brings a finder into a run calls this first, so that their lack is known before any training."""
    images = load_whole_images(views, [HELD_OUT])
    if len({image.malignant for image in images}) < 2:
        raise DataError(
            "the held-out patients need whole mammograms with and without cancer. Add more or, for crops alone, "
            "use the 'lesion' recipe"
        )
    return images


def _count(folder: Path, role: str) -> dict[str, int]:
    images = load_images(folder, [role])
    masses = without_crops([mass for image in images for mass in image.masses])
    unboxed = [image for image in images if not image.fully_boxed]
    return {
        "patients": len({image.patient for image in images}),
        "mammograms": sum(not image.is_crop for image in images),
        "normal_images": sum(image.label == "normal" for image in images),
        "crops": sum(image.is_crop for image in images),
        "masses": len(masses),
        "malignant": sum(mass.malignant for mass in masses),
        "unboxed_images": len(unboxed),
        "unboxed_malignant": sum(image.malignant for image in unboxed),
    }
