"""The bundle that a run starts from, unpacked into a folder for each of its parts."""

import shutil
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from mammo_export.bundles.card import trained_on_normals
from mammo_export.bundles.trees import FOLDS_FILE, TARGETS
from mammo_export.data.roles import ROLES_FILE, known_roles
from mammo_export.workspace.contents import BASE, REPORT_FILE
from mammo_export.workspace.files import write_json
from mammo_export.workspace.opening import stages_behind
from mammo_export.workspace.parts import PART_FILE, draft_model, write_part
from mammo_infer.analysis.model import Model
from mammo_infer.parts.bundle import Bundle
from mammo_infer.parts.index import BundleIndex

FLOAT_CLASSIFIER, FLOAT_FINDER = "float-classifier", "float-finder"
BASE_INDEX = "whole/index.json"  # in a subfolder, so that figures recorded in it retrain nothing
_PARTLY_KNOWN = ".partly-known"  # hidden, so that it is in no digest


def base_key(bundle: Bundle) -> object:
    return [bundle.index.version, bundle.shipped, known_roles(bundle.folder.parent), sorted(_float_networks(bundle))]


def store_base(bundle: Bundle, out: Path) -> None:
    for slot, part in bundle.mass_parts.items():
        (out / slot).mkdir(exist_ok=True)
        # A run trusts its own stages, so a stranger's native code must not get among them. The trees' data does.
        listed = part.files.items()
        files = {key: name for key, name in listed if bundle.shipped or not key.endswith(tuple(TARGETS))}
        for name in files.values():
            (out / slot / name).write_bytes(bundle.read(name))
        write_part(out / slot, slot, part.spec | ({"files": files} if files else {}))
    for name, folder in _float_networks(bundle).items():
        shutil.copytree(folder, out / name, dirs_exist_ok=True)
    for folder in stages_behind(bundle).values():  # so that the head's own patients can calibrate it again
        if (folder / FOLDS_FILE).exists() and (out / "head").is_dir():
            shutil.copyfile(folder / FOLDS_FILE, out / "head" / FOLDS_FILE)
    (out / BASE_INDEX).parent.mkdir(exist_ok=True)
    write_json(out / BASE_INDEX, to_builtins(bundle.index))
    write_json(out / ROLES_FILE, known_roles(bundle.folder.parent))
    write_json(out / REPORT_FILE, {"base": _lineage(bundle.index)})
    if not knows_its_bases_patients(bundle):
        (out / _PARTLY_KNOWN).touch()


def knows_its_bases_patients(bundle: Bundle) -> bool:
    """Whether its run was told of the patients of every bundle that it descends from."""
    if base := stages_behind(bundle).get(BASE):
        return bool(known_roles(base)) and not (base / _PARTLY_KNOWN).exists()
    return not any("base" in report for report in bundle.index.results["training"].values())


def base_model(base: Path) -> Model:
    return draft_model(*(part.parent for part in base.glob(f"*/{PART_FILE}")))


def _float_networks(bundle: Bundle) -> dict[str, Path]:
    folders = stages_behind(bundle)
    sources = {FLOAT_CLASSIFIER: ("quantize-classifier", "student"), FLOAT_FINDER: ("quantize-finder", "finder")}
    stages, networks = bundle.index.recipe["stages"].values(), {}
    for name, (kind, role) in sources.items():
        trained = [stage["inputs"][role] for stage in stages if stage["run"] == kind]
        # A network that was kept is still in the run's own base.
        folder = folders.get(trained[-1]) if trained else folders[BASE] / name if BASE in folders else None
        if folder and folder.is_dir():
            networks[name] = folder
    return networks


def _lineage(index: BundleIndex) -> dict[str, Any]:
    """What the new bundle has to say of this one, whose data keeps its credit."""
    reports = index.results["training"].values()
    older: dict[str, Any] = next((report["base"] for report in reports if "base" in report), {})
    built = [
        stage["fusion"]
        for stage in index.recipe["stages"].values()
        if "preprocessing" in stage["inputs"] and "fusion" in stage
    ]
    fed = [stage for stage in index.recipe["stages"].values() if stage["run"] == "choose-preprocessing"]
    searched = [list(report["best"].values()) for report in reports if "best" in report]
    notes = dict.fromkeys(filter(None, [*older.get("data_notes", []), index.recipe["data_notes"].strip()]))
    return {
        "name": index.name,
        "version": index.version,
        "data_notes": list(notes),
        "trained_on_normals": trained_on_normals(index),
        **next(({"imported": each["imported"]} for each in (*reports, older) if "imported" in each), {}),
        "fusion": [older.get("fusion"), *built, *searched][-1],
        "feeding": {key: fed[-1].get(key) for key in ("branches", "augment", "balance")}
        if fed
        else older.get("feeding", {}),
    }
