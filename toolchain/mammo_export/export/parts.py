"""A stage that makes one part of a bundle leaves it in a folder that the runtime can load by itself."""

from pathlib import Path
from typing import Any

from mammo_export.files import read_json, write_json
from mammo_infer.bundle import Part
from mammo_infer.engines import EngineChoice
from mammo_infer.model import Model
from mammo_infer.parts import load_part
from mammo_infer.result import ModelName

PART_FILE = "part.json"


def write_part(folder: Path, slot: str, spec: dict[str, Any]) -> None:
    """`spec["files"]` names the part's files in `folder`."""
    write_json(folder / PART_FILE, {"slot": slot, "spec": spec})


def read_part(folder: Path) -> tuple[str, Part]:
    stored = read_json(folder / PART_FILE)
    return stored["slot"], Part(stored["spec"], lambda name: (folder / name).read_bytes(), folder, trusted=True)


def load_stage_part(folder: Path) -> Any:
    return load_part(*read_part(folder), EngineChoice())


def draft_model(*folders: Path | None) -> Model:
    """The runtime's model, from the parts that exist so far."""
    parts = {read_part(each)[0]: load_stage_part(each) for each in folders if each and (each / PART_FILE).exists()}
    return Model(ModelName("draft", ""), parts["view"].modality, **parts)
