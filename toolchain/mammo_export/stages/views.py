"""Decode each image once, with the runtime's own code, and keep its working view on disk."""

from collections import defaultdict
from dataclasses import astuple
from operator import attrgetter
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mammo_export.data.cases import Case, load_cases, worst_label
from mammo_export.data.normal_boxes import without_spanning_boxes
from mammo_export.data.store import (
    lesion_record,
)
from mammo_export.data.views import ViewSettings, write_index
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.workspace.contents import Base, Split, Views
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.parts import load_stage_part, modality_of_view, read_part
from mammo_export.workspace.progress import progress
from mammo_infer.domain.errors import MammoError
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import ScanView, View
from mammo_infer.modalities.reading import read_as
from mammo_infer.parts.imported import ImportedNetwork
from mammo_infer.parts.outline_finder import OutlineFinder
from mammo_infer.parts.scope import ScopeCheck
from mammo_infer.parts.view import kind_of_view, view_of_kind
from mammo_infer.preprocess.view import ViewSpec


class MakeViews(Stage[ViewSettings]):
    """Decodes each image once, and stores its view. With a `base`, that bundle's view settings apply instead."""

    kind, makes, revision = "views", Views, 2

    def run(self, out: Path, split: Split, base: Base | None = None) -> None:
        settings = self.settings
        settings = settings.model_copy(update={"originals": settings.originals or _reads_originals(base)})
        # A network that is kept or trained further has to see what it saw before.
        spec = (
            load_stage_part(base / "view") if base else view_of_kind(settings.view_kind, settings.size, settings.steps)
        )
        scope = load_stage_part(base / "scope") if base and (base / "scope").is_dir() else None
        by_image: dict[str, list[Case]] = defaultdict(list)
        for case in load_cases(split):
            by_image[case.image].append(case)
        groups = progress(list(by_image.values()), "reading images")
        records = [_store(spec, scope, settings, out / f"{number:06}", cases) for number, cases in enumerate(groups)]
        write_index(out, records, spec, check=not settings.unboxed)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return 0.01 * work.images + 0.012 * work.megabytes


def _store(
    spec: ViewSpec, scope: ScopeCheck | None, settings: ViewSettings, stem: Path, cases: list[Case]
) -> dict[str, Any]:
    first, modality = cases[0], modality_of_view(kind_of_view(spec))
    try:
        image = read_as(first.image, modality, enough=lambda _facts: None if settings.originals else spec.enough)
        if image.frames:
            raise DataError("a cine loop; export the frame that the label is for")
        view = spec.view_of(image)
    except MammoError as error:
        raise DataError(f"{first.where}: {first.image}: {error}") from error
    np.save(f"{stem}.npy", view.pixels)
    np.save(f"{stem}-mask.npy", view.breast.mask)
    if original := view.original if settings.originals else None:
        np.save(f"{stem}-original.npy", original.image.pixels)
    cases = without_spanning_boxes(cases, view, scope)
    boxes = [(case, _box_in_view(case, view, settings.unboxed or spec.whole)) for case in cases]
    is_crop = view.is_crop_of_any(box for _, box in boxes if box)
    lesions = [lesion_record(box, case.label, case.descriptors) for case, box in boxes if box]
    unboxed = [case.label for case, box in boxes if not box and case.label != "normal"]
    normal = [case.box for case, box in boxes if case.box and not box and view.source.contains(*case.box.centre)]
    tissue = [lesion_record(view.mapping.to_copy(box), "normal") for box in normal if not spec.whole]
    main_mass = None
    learns_outlines = modality.finder_kind == OutlineFinder.kind and not spec.whole
    if learns_outlines and lesions and all(case.mask for case, box in boxes if box):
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
    # An image's record stays the same from release to release where it can, or every network would train again.
    return {
        "stem": stem.name,
        "patient": first.patient,
        "role": first.split,
        "is_crop": is_crop,
        "mapping": astuple(view.mapping)[: 5 if view.mapping.transposed else 4],
        "source": view.source,
        "breast": [breast.box, breast.faces_left, breast.mean, breast.spread, *filter(None, [breast.landmark])],
        "lesions": lesions,
        **({"unboxed": worst_label(unboxed)} if unboxed else {}),
        **({"scan": True} if isinstance(view, ScanView) else {}),
        **({"normal_tissue": tissue} if tissue else {}),
        **({"main_mass": main_mass} if main_mass else {}),
        **({"where": Path(first.where).name} if settings.unboxed or original else {}),
        **({"original": astuple(original.mapping)} if original else {}),
    }


def _mask_in_view(case: Case, view: View) -> np.ndarray:
    mask = cv2.resize(case.read_mask(), tuple(map(int, view.source[2:])), interpolation=cv2.INTER_NEAREST)
    return view.resampled(mask)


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


def _reads_originals(base: Path | None) -> bool:
    return base is not None and read_part(base / "features").kind == ImportedNetwork.kind
