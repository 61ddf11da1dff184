"""Take one part of the base bundle as it is, if it has that part."""

import shutil
from pathlib import Path
from typing import Literal

from mammo_export.stage import Base, StageSettings


class Settings(StageSettings):
    part: Literal["scope", "finder", "features", "selection", "head"]


def run(settings: Settings, out: Path, base: Base) -> None:
    if (base / settings.part).is_dir():
        shutil.copytree(base / settings.part, out, dirs_exist_ok=True)
