"""Decode each image once, with the runtime's own code, and keep its working view on disk."""

from collections import defaultdict
from dataclasses import astuple
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import AfterValidator, Field

from mammo_export.data.cases import Case, load_cases, worst_label
from mammo_export.data.split import FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import (
    INDEX_FILE,
    StoredImage,
    lesion_record,
    load_images,
    load_lesions,
    load_mammograms,
    without_crops,
)
from mammo_export.errors import DataError
from mammo_export.export.parts import load_stage_part, write_part
from mammo_export.files import write_json
from mammo_export.stage import REPORT_FILE, Base, Split, StageSettings, progress
from mammo_infer.errors import MammoError
from mammo_infer.geometry import Box
from mammo_infer.images import read_image
from mammo_infer.preprocess.steps import STEPS, Step, apply_steps
from mammo_infer.preprocess.view import ScanViewSpec, View, ViewSpec


def runnable_steps(steps: list[Step], bits: int) -> list[Step]:
    try:
        apply_steps(np.zeros((32, 32), f"uint{bits}"), steps)
    except (KeyError, TypeError, ValueError, cv2.error) as error:
        raise ValueError(f"each is one of {', '.join(STEPS)} with its arguments, and must take {bits} bits") from error
    return steps


class Settings(StageSettings):
    size: int = Field(1024, ge=256, le=4096)
    steps: Annotated[list[Step], AfterValidator(partial(runnable_steps, bits=16))] = [{"step": "border"}]
    modality: Literal["mammogram", "ultrasound"] | None = None
    whole: bool | None = None  # classify each image as one lesion
    unboxed: bool | None = None  # let through a lesion with no box, for a label-marks stage


def run(settings: Settings, out: Path, split: Split, base: Base | None = None) -> None:
    # A network that is kept or trained further has to see what it saw before.
    kind = ScanViewSpec if settings.modality == "ultrasound" else ViewSpec
    spec = load_stage_part(base / "view") if base else kind(settings.size, settings.steps, bool(settings.whole))
    by_image: dict[str, list[Case]] = defaultdict(list)
    for case in load_cases(split):
        by_image[case.image].append(case)
    groups = progress(list(by_image.values()), "reading images")
    records = [_store(spec, bool(settings.unboxed), out / f"{number:06}", cases) for number, cases in enumerate(groups)]
    write_index(out, records, spec, check=not settings.unboxed)


def write_index(out: Path, records: list[dict[str, Any]], spec: ViewSpec, check: bool = True) -> None:
    write_json(out / INDEX_FILE, records)
    write_json(out / REPORT_FILE, {"counts": {role: _count(out, role) for role in (FIT, VALIDATION, HELD_OUT)}})
    write_part(out, "view", {"kind": spec.kind, "size": spec.size, "steps": spec.steps})
    for role in (FIT, VALIDATION, HELD_OUT) if check else ():
        if load_images(out, [role]) and len({lesion.malignant for lesion in load_lesions(out, [role])}) < 2:
            raise DataError(f"the {role} patients need both malignant lesions and others; add patients")


def calibration_images(views: Path) -> list[StoredImage]:
    """Whatever brings a finder into a run calls this first, so that their lack is known before any training."""
    images = load_mammograms(views, [HELD_OUT])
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


def _store(spec: ViewSpec, allow_unboxed: bool, stem: Path, cases: list[Case]) -> dict[str, Any]:
    first = cases[0]
    try:
        image = read_image(Path(first.image), modality=spec.modality)
        if image.frames:
            raise DataError("a cine loop; export the frame that the label is for")
        view = spec.view(image.within_region())
    except MammoError as error:
        raise DataError(f"{first.where}: {first.image}: {error}") from error
    np.save(f"{stem}.npy", view.pixels)
    np.save(f"{stem}-mask.npy", view.breast.mask)
    boxes = [(case, _box_in_view(case, view, allow_unboxed or spec.whole)) for case in cases]
    is_crop = view.is_crop_of_any(box for _, box in boxes if box)
    lesions = [lesion_record(box, case.label, case.descriptors) for case, box in boxes if box]
    unboxed = [case.label for case, box in boxes if not box and case.label != "normal"]
    main_mass = None
    if spec.modality == "ultrasound" and not spec.whole and lesions and all(case.mask for case, box in boxes if box):
        np.save(f"{stem}-outline.npy", np.max([_mask_in_view(case, view) for case, box in boxes if box], axis=0))
    if spec.whole:
        if is_crop:
            raise DataError(f"{first.where}: a crop, but this recipe classifies whole images; leave the crops out")
        label = worst_label(case.label for case in cases)
        main_mass = max(
            (box for case, box in boxes if box and case.label == label), key=attrgetter("area"), default=None
        )
        lesions, unboxed = [lesion_record(view.breast.box, label, marked=True)], [label] * (label != "normal")
    breast = view.breast
    return {
        "stem": stem.name,
        "patient": first.patient,
        "role": first.split,
        "is_crop": is_crop,
        "mapping": astuple(view.mapping),
        "source": view.source,
        "breast": [breast.box, breast.faces_left, breast.mean, breast.spread],
        "lesions": lesions,
        **({"unboxed": worst_label(unboxed)} if unboxed else {}),
        **({"scan": True} if spec.modality == "ultrasound" else {}),
        **({"main_mass": main_mass} if main_mass else {}),
        **({"where": first.where} if allow_unboxed else {}),
    }


def _mask_in_view(case: Case, view: View) -> np.ndarray:
    mask = cv2.resize(case.read_mask(), tuple(map(int, view.source[2:])), interpolation=cv2.INTER_NEAREST)
    x, y, width, height = map(int, view.mapping.to_source(view.frame).rounded())
    return cv2.resize(mask[y : y + height, x : x + width], view.pixels.shape[::-1], interpolation=cv2.INTER_NEAREST)


def _box_in_view(case: Case, view: View, allow_unboxed: bool) -> Box | None:
    box = case.box_on(view)
    if box is None and case.label != "normal" and not allow_unboxed:
        raise DataError(
            f"{case.where}: a {case.label} row needs a box or a mask. If the image is already one lesion, "
            f"give it the box 0, 0, {view.source.width}, {view.source.height}"
        )
    if box and not view.source.contains(*box.centre):
        raise DataError(f"{case.where}: the box lies outside the {view.source.width}x{view.source.height} image")
    return box and view.mapping.to_copy(box)
