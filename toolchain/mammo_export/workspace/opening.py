"""Open a bundle by any of its names, and find the stages that made it."""

from pathlib import Path

import mammo_models
from mammo_export.workspace.files import read_json
from mammo_export.workspace.publishing import LATEST_FILE
from mammo_infer.parts.bundle import INDEX_FILE, Bundle


def open_bundle(name_or_path: str) -> Bundle:
    """A shipped bundle, a bundle's folder, or the folder of the run that made it."""
    inside = Path(name_or_path, "bundle")
    is_run = (inside / INDEX_FILE).is_file() and inside.with_name("stages").is_dir()
    return Bundle.open(inside if is_run and name_or_path not in mammo_models.bundles() else name_or_path)


def stages_behind(bundle: Bundle) -> dict[str, Path]:
    """The folders of the stages that made a bundle, by name, while it lies in its run's folder."""
    work = bundle.folder.parent / "stages"
    names = read_json(work / LATEST_FILE) if (work / LATEST_FILE).exists() else {}
    folders = {name: work / folder for name, folder in names.items() if (work / folder).is_dir()}
    versions = [
        read_json(folder / INDEX_FILE)["version"] for folder in folders.values() if (folder / INDEX_FILE).exists()
    ]
    return folders if bundle.index.version in versions else {}
