"""The same views, with one fold's patients held out, or none."""

from pathlib import Path
from typing import Any

from pydantic import Field

from mammo_export.data.roles import DEALT_FILE, FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import load_images
from mammo_export.data.views import write_index
from mammo_export.runner.stage import Stage
from mammo_export.workspace.contents import Split, Views
from mammo_export.workspace.files import read_json
from mammo_export.workspace.parts import load_stage_part
from mammo_export.workspace.settings import Added, StageSettings


class Settings(StageSettings):
    fold: Added[int] = Field(default=0, ge=0)
    """The fold to hold out, from 1. With 0, every patient trains."""


class FoldViews(Stage[Settings]):
    """Holds out one fold's patients. The split's `folds` adds this stage."""

    kind, makes, revision = "fold-views", Views, 1

    def run(self, out: Path, split: Split, views: Views) -> None:
        held_out = set(read_json(split / DEALT_FILE)[self.settings.fold - 1] if self.settings.fold else [])

        def role(record: dict[str, Any]) -> str:
            return HELD_OUT if record["patient"] in held_out else VALIDATION if record["role"] == VALIDATION else FIT

        images = load_images(views, [FIT, VALIDATION, HELD_OUT])
        write_index(
            out, [image.shared_record() | {"role": role(image.record)} for image in images], load_stage_part(views)
        )
