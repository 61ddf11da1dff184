"""A pool names each fold's views and networks, for a stage that is fitted on held-out patients."""

from pathlib import Path

from mammo_export.workspace.files import read_json

POOL_FILE = "pool.json"
FOLD_MARK = "@"


def by_fold(pool: Path | None, **inputs: Path | None) -> list[dict[str, Path]]:
    """A stage's inputs, once for each set of held-out patients, with the networks that never saw those."""
    shared = {role: folder for role, folder in inputs.items() if folder}
    if pool is None:
        return [shared]
    return [shared | {role: pool.parent / name for role, name in fold.items()} for fold in read_json(pool / POOL_FILE)]
