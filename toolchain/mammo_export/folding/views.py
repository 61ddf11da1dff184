"""The same views, with one fold's patients held out, or none."""

from pathlib import Path
from typing import Any

from pydantic import Field

from mammo_export.data.split import DEALT_FILE, FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import load_images
from mammo_export.data.views import write_index
from mammo_export.export.parts import load_stage_part
from mammo_export.files import read_json
from mammo_export.stage import Split, StageSettings, Views


class Settings(StageSettings):
    fold: int | None = Field(None, ge=1)


def run(settings: Settings, out: Path, split: Split, views: Views) -> None:
    held_out = set(read_json(split / DEALT_FILE)[settings.fold - 1] if settings.fold else [])

    def role(record: dict[str, Any]) -> str:
        return HELD_OUT if record["patient"] in held_out else VALIDATION if record["role"] == VALIDATION else FIT

    images = load_images(views, [FIT, VALIDATION, HELD_OUT])
    write_index(out, [image.shared_record() | {"role": role(image.record)} for image in images], load_stage_part(views))
