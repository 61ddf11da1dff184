"""The `query` command, and what `run` reads back from its manifest."""

import os
from dataclasses import replace
from pathlib import Path

from mammo_export.data.cases import load_cases, patient_id, relative_path
from mammo_export.data.roles import TEST, known_roles
from mammo_export.importing.scan import header_patient
from mammo_export.querying.pool import fingerprints, pick_different, score_pool
from mammo_export.querying.sheet import write_sheets
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.opening import open_bundle, stages_behind
from mammo_infer.analysis.model import Model
from mammo_infer.domain.descriptors import DESCRIPTOR_NAMES
from mammo_infer.domain.errors import UsageError
from mammo_infer.domain.request import Request
from mammo_infer.inputs.boxes import BOX_COLUMNS
from mammo_infer.inputs.items import InputItem, collect_items
from mammo_infer.inputs.manifest import read_manifest
from mammo_infer.reports.spreadsheet import csv_writer

MANIFEST_FILE, _ASKED_BY = "query.csv", "queried_from"


def write_query(name_or_path: str, pool: Path, count: int, out: Path, labelled: list[Path]) -> str:
    if out.exists() and any(out.iterdir()):
        raise UsageError(f"{out} holds files, and perhaps labels; name a new or empty folder with --out")
    bundle = open_bundle(name_or_path)
    model, behind = Model.load(bundle.folder), stages_behind(bundle)
    known = [(Path(case.image), case.box) for case in load_cases(behind["data"])] if "data" in behind else []
    known += [(row.image.resolve(), row.box) for manifest in labelled for row in read_manifest(manifest)]
    known = list(dict.fromkeys(known))
    # Labelling a test patient by the model's doubts would bend the test.
    tested = {patient for patient, role in known_roles(bundle.folder.parent).items() if role == TEST}

    items, _ = collect_items([pool], Request(cropped=model.masses.needs_a_box))
    if model.view.whole:
        items = [replace(item, request=Request()) for item in items]
    skipped = {*known, *((image, None) for image, _ in known)}
    items = [item for item in items if (item.path.resolve(), item.request.roi) not in skipped]
    items = [item for item in items if patient_id(_patient(item)) not in tested]
    picked = [each.item for each in pick_different(score_pool(model, items), fingerprints(model, known), count)]
    if not picked:
        raise DataError(f"{pool}: no image is left that this bundle can judge and that is not labelled already")

    out.mkdir(parents=True, exist_ok=True)
    write_sheets(model, picked, out)
    asker = bundle.folder.name if bundle.shipped else relative_path(bundle.folder, out)
    described = [name for name in DESCRIPTOR_NAMES if any((item.columns or {}).get(name) for item in picked)]
    header = ["number", "image", "patient", "label", *BOX_COLUMNS, *described, _ASKED_BY]
    with csv_writer(out / MANIFEST_FILE, header) as write:
        for number, item in enumerate(picked, 1):
            cells = [
                number,
                relative_path(item.path.resolve(), out),
                _patient(item),
                None,
                *(item.request.roi or [None] * 4),
            ]
            write([*cells, *map((item.columns or {}).get, described), asker])
    return (
        f"Chose {len(picked)} of {len(items)} images. Fill in `label`, and any empty `patient`, in "
        f"{out / MANIFEST_FILE}; the pictures are in {out / 'sheet-1.png'}.\n"
        "Then give it to `mammo-export run`, with the earlier manifests."
    )


def queried_from(manifests: list[Path]) -> str | None:
    """The bundle that asked for the last of these that came from a query."""
    for manifest in reversed(manifests):
        if asker := next(filter(None, (row.columns.get(_ASKED_BY) for row in read_manifest(manifest))), None):
            asker = asker.replace("\\", "/")
            return os.path.normpath(manifest.resolve().parent / asker) if "/" in asker else asker
    return None


def _patient(item: InputItem) -> str:
    return (item.columns or {}).get("patient") or header_patient(item.path)
