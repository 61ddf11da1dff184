"""Take one part of the base bundle as it is, if it has that part."""

import shutil
from pathlib import Path
from typing import Literal

from mammo_export.runner.stage import Stage
from mammo_export.workspace.contents import Base, BundlePart
from mammo_export.workspace.settings import Added, StageSettings


class Settings(StageSettings):
    part: Literal["scope", "finder", "features", "selection", "head"]
    """The part to keep."""
    data_notes: Added[str] = ""
    """What that part learned from, for the model card."""


class KeepPart(Stage[Settings]):
    """Takes one part of the base bundle as it is, if it has that part."""

    kind, makes, revision = "keep", BundlePart, 1

    def run(self, out: Path, base: Base) -> None:
        if (base / self.settings.part).is_dir():
            shutil.copytree(base / self.settings.part, out, dirs_exist_ok=True)
