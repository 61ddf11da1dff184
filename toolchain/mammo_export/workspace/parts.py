"""A stage that makes one part of a bundle leaves it in a folder that the runtime can load by itself."""

from pathlib import Path
from typing import Any

from mammo_export.workspace.files import read_json, write_json
from mammo_infer.analysis.model import Model
from mammo_infer.domain.modality import Modality
from mammo_infer.domain.result import ModelName
from mammo_infer.engines import EngineChoice
from mammo_infer.modalities import every_modality
from mammo_infer.parts.index import MASSES
from mammo_infer.parts.kinds import load_part
from mammo_infer.parts.part import Part
from mammo_infer.tasks.masses import MassTask

PART_FILE = "part.json"


def write_part(folder: Path, slot: str, spec: dict[str, Any]) -> None:
    """`spec["files"]` names the part's files in `folder`."""
    write_json(folder / PART_FILE, {"slot": slot, "spec": spec})


def read_part(folder: Path) -> Part:
    stored = read_json(folder / PART_FILE)
    return Part.parse(stored["slot"], stored["spec"], lambda name: (folder / name).read_bytes(), folder, trusted=True)


def load_stage_part(folder: Path) -> Any:
    return load_part(read_part(folder), EngineChoice())


def stage_modality(views: Path) -> Modality:
    return modality_of_view(read_part(views).kind)


def modality_of_view(kind: str) -> Modality:
    return next(each for each in every_modality() if kind in (*each.view_kinds, each.whole_view_kind))


def draft_model(*folders: Path | None) -> Model:
    """The runtime's model, from the parts that exist so far."""
    stored = {part.slot: part for part in (read_part(each) for each in folders if each and (each / PART_FILE).exists())}
    parts = {slot: load_part(part, EngineChoice()) for slot, part in stored.items()}
    modality, scope = modality_of_view(stored["view"].kind), parts.pop("scope", None)
    return Model(ModelName("draft", ""), modality, parts["view"], scope, {MASSES: MassTask(**parts)})
