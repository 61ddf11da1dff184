"""Write a bundle's index, the model card that follows from it, and the checksums."""

import hashlib
import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import structs, to_builtins

from mammo_export.bundles.card import model_card
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import PART_FILE, read_part
from mammo_infer.analysis.board.drawn import drawn_answer, drawn_dicom
from mammo_infer.analysis.model import Model
from mammo_infer.engines import ENGINES
from mammo_infer.parts.bundle import CHECKSUM_FILE, INDEX_FILE
from mammo_infer.parts.index import BundleIndex, PartSpecs
from mammo_infer.reports.files import replacing

CARD_FILE = "MODEL_CARD.md"


def seal(folder: Path, index: BundleIndex) -> None:
    card = model_card(index)
    write_json(folder / INDEX_FILE, to_builtins(index))
    checksums = file_checksums(folder, [index.parts, *index.tasks.values()], INDEX_FILE)
    listing = "".join(f"{digest}  {name}\n" for name, digest in checksums.items())
    for name, text in ((CHECKSUM_FILE, listing), (CARD_FILE, card)):
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8", newline="\n")


def file_checksums(folder: Path, parts: list[PartSpecs], *others: str) -> dict[str, str]:
    names = [*others, *(name for specs in parts for spec in specs.values() for name in spec.get("files", {}).values())]
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in sorted(names)}


def gather_parts(folders: Iterable[Path], out: Path) -> PartSpecs:
    """Copy the files of each stage that holds a part."""
    parts = [read_part(folder) for folder in folders if (folder / PART_FILE).exists()]
    for part in parts:
        for name in part.files.values():
            shutil.copyfile(part.folder / name, out / name)
    return {part.slot: part.spec for part in parts}


def version_of(recipe: dict[str, Any], parts: PartSpecs, folder: Path) -> str:
    """Two bundles that can answer differently never share one."""
    content = json.dumps([parts, file_checksums(folder, [parts])], sort_keys=True)
    return f"{recipe['version']}+{hashlib.sha256(content.encode()).hexdigest()[:8]}"


def seal_with_known_answers(folder: Path, index: BundleIndex) -> None:
    seal(folder, index)
    models = [Model.load(folder, engine=engine, trust_bundle=True) for engine in ENGINES]
    with drawn_dicom() as drawn:
        answers = {model.engine.name: drawn_answer(model, drawn) for model in models}
    seal(folder, structs.replace(index, known_answers=answers))
