"""Gather each fold's views and networks, for a stage that is fitted on held-out patients."""

from collections import defaultdict
from pathlib import Path

from mammo_export.files import read_json, write_json
from mammo_export.run_folder import digest_of
from mammo_export.stage import StageSettings

_FILE = "pool.json"
FOLD_MARK = "@"


class Settings(StageSettings):
    pass


def run(_settings: Settings, out: Path, **inputs: Path) -> None:
    folds: dict[str, dict[str, str]] = defaultdict(dict)
    for name, folder in inputs.items():
        role, fold = name.split(FOLD_MARK)
        folds[fold][role] = folder.name
    write_json(out / _FILE, list(folds.values()))
    # Later stages are keyed by this folder's content, so they run again when a fold's network changes.
    write_json(out / "digests.json", {name: digest_of(folder) for name, folder in inputs.items()})


def by_fold(pool: Path | None, **inputs: Path | None) -> list[dict[str, Path]]:
    """A stage's inputs, once for each set of held-out patients, with the networks that never saw those."""
    shared = {role: folder for role, folder in inputs.items() if folder}
    if pool is None:
        return [shared]
    return [shared | {role: pool.parent / name for role, name in fold.items()} for fold in read_json(pool / _FILE)]
