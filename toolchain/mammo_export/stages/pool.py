"""Gather each fold's views and networks, for a stage that is fitted on held-out patients."""

from collections import defaultdict
from pathlib import Path

from mammo_export.runner.stage import Stage
from mammo_export.workspace.contents import FoldPool
from mammo_export.workspace.files import write_json
from mammo_export.workspace.pool import FOLD_MARK, POOL_FILE
from mammo_export.workspace.run_folder import digest_of
from mammo_export.workspace.settings import StageSettings


class PoolFolds(Stage[StageSettings]):
    """Gathers each fold's views and networks. The split's `folds` adds this stage."""

    kind, makes, revision = "pool", FoldPool, 1

    def run(self, out: Path, **inputs: Path) -> None:
        folds: dict[str, dict[str, str]] = defaultdict(dict)
        for name, folder in inputs.items():
            role, fold = name.split(FOLD_MARK)
            folds[fold][role] = folder.name
        write_json(out / POOL_FILE, list(folds.values()))
        # Later stages are keyed by this folder's content, so they run again when a fold's network changes.
        write_json(out / "digests.json", {name: digest_of(folder) for name, folder in inputs.items()})
