"""The `query` command, and what `run` reads back from its manifest."""

import os
from dataclasses import replace
from pathlib import Path

from mammo_export.data.cases import load_cases, patient_id, relative_path
from mammo_export.data.split import TEST, known_roles
from mammo_export.errors import DataError
from mammo_export.importing.scan import header_patient
from mammo_export.querying.pool import fingerprints, pick_different, score_pool
from mammo_export.querying.sheet import write_sheets
from mammo_export.run_folder import open_bundle, stages_behind
from mammo_infer.descriptors import DESCRIPTOR_NAMES
from mammo_infer.errors import UsageError
from mammo_infer.inputs import Job, collect_jobs
from mammo_infer.manifest import BOX_COLUMNS, read_manifest
from mammo_infer.model import Model
from mammo_infer.reports.spreadsheet import csv_writer
from mammo_infer.request import Request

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

    jobs, _ = collect_jobs([pool], Request(cropped=not (model.finder or model.view.whole)))
    if model.view.whole:
        jobs = [replace(job, request=Request()) for job in jobs]
    skipped = {*known, *((image, None) for image, _ in known)}
    jobs = [job for job in jobs if (job.path.resolve(), job.request.roi) not in skipped]
    jobs = [job for job in jobs if patient_id(_patient(job)) not in tested]
    picked = [each.job for each in pick_different(score_pool(model, jobs), fingerprints(model, known), count)]
    if not picked:
        raise DataError(f"{pool}: no image is left that this bundle can judge and that is not labelled already")

    out.mkdir(parents=True, exist_ok=True)
    write_sheets(model, picked, out)
    asker = bundle.folder.name if bundle.shipped else relative_path(bundle.folder, out)
    described = [name for name in DESCRIPTOR_NAMES if any((job.columns or {}).get(name) for job in picked)]
    header = ["number", "image", "patient", "label", *BOX_COLUMNS, *described, _ASKED_BY]
    with csv_writer(out / MANIFEST_FILE, header) as write:
        for number, job in enumerate(picked, 1):
            cells = [
                number,
                relative_path(job.path.resolve(), out),
                _patient(job),
                None,
                *(job.request.roi or [None] * 4),
            ]
            write([*cells, *map((job.columns or {}).get, described), asker])
    return (
        f"Chose {len(picked)} of {len(jobs)} images. Fill in `label`, and any empty `patient`, in "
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


def _patient(job: Job) -> str:
    return (job.columns or {}).get("patient") or header_patient(job.path)
