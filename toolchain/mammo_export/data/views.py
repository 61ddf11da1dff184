"""Decode each image once, with the runtime's own code, and keep its working view on disk."""

from collections import defaultdict
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import Field, field_validator

from mammo_export.data.cases import Case, load_cases
from mammo_export.data.split import FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import INDEX_FILE, load_images, without_crops
from mammo_export.errors import DataError
from mammo_export.export.parts import write_part
from mammo_export.files import write_json
from mammo_export.stage import REPORT_FILE, StageSettings, progress
from mammo_infer.errors import MammoError
from mammo_infer.geometry import Box
from mammo_infer.images import read_image
from mammo_infer.preprocess.steps import STEPS, Step, apply_steps
from mammo_infer.preprocess.view import View, ViewSpec


class Settings(StageSettings):
    size: int = Field(1024, ge=256, le=4096)
    steps: list[Step] = [{"step": "border"}]

    @field_validator("steps")
    @classmethod
    def _steps_run(cls, steps: list[Step]) -> list[Step]:
        try:
            apply_steps(np.zeros((32, 32), np.uint16), steps)
        except (KeyError, TypeError, cv2.error) as error:
            raise ValueError(f"each is one of {', '.join(STEPS)} with its arguments, and must take 16 bits") from error
        return steps


def run(settings: Settings, out: Path, split: Path) -> None:
    by_image: dict[str, list[Case]] = defaultdict(list)
    for case in load_cases(split):
        by_image[case.image].append(case)
    groups = progress(list(by_image.values()), "reading images")
    records = [_store(settings, out, f"{number:06}", cases) for number, cases in enumerate(groups)]
    write_json(out / INDEX_FILE, records)
    write_json(out / REPORT_FILE, {"counts": {role: _count(out, role) for role in (FIT, VALIDATION, HELD_OUT)}})
    write_part(out, "view", {"kind": "trimmed", "size": settings.size, "steps": settings.steps})


def _count(folder: Path, role: str) -> dict[str, int]:
    images = load_images(folder, [role])
    masses = without_crops([lesion for image in images for lesion in image.lesions])
    return {
        "patients": len({image.patient for image in images}),
        "mammograms": sum(not image.is_crop for image in images),
        "normal_images": sum(not image.lesions for image in images),
        "crops": sum(image.is_crop for image in images),
        "masses": len(masses),
        "malignant": sum(mass.malignant for mass in masses),
    }


def _store(settings: Settings, out: Path, stem: str, cases: list[Case]) -> dict[str, Any]:
    first = cases[0]
    try:
        view = ViewSpec(settings.size, settings.steps).view(read_image(Path(first.image)).pixels)
    except MammoError as error:
        raise DataError(f"{first.where}: {first.image}: {error}") from error
    np.save(out / f"{stem}.npy", view.pixels)
    np.save(out / f"{stem}-mask.npy", view.breast.mask)
    lesions = [(_box_in_view(case, view), case) for case in cases if case.label != "normal"]
    breast = view.breast
    return {
        "stem": stem,
        "patient": first.patient,
        "role": first.split,
        "is_crop": view.is_tiny or any(view.is_crop_of(box) for box, _ in lesions),
        "mapping": astuple(view.mapping),
        "source": view.source,
        "breast": [breast.box, breast.faces_left, breast.mean, breast.spread],
        "lesions": [
            {"box": box, "malignant": case.malignant, "descriptors": asdict(case.descriptors)} for box, case in lesions
        ],
    }


def _box_in_view(case: Case, view: View) -> Box:
    box = case.lesion_box(view.source)
    if box is None and not view.is_tiny:
        raise DataError(
            f"{case.where}: a {case.label} row needs a box or a mask. If the image is already one lesion, "
            f"give it the box 0, 0, {view.source.width}, {view.source.height}"
        )
    box = box or view.source
    if not view.source.contains(*box.centre):
        raise DataError(f"{case.where}: the box lies outside the {view.source.width}x{view.source.height} image")
    return view.mapping.to_copy(box)
