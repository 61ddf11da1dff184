"""Gather the parts and reports of earlier stages into a bundle."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from mammo_export.data.cases import CLASSES
from mammo_export.export.card import model_card
from mammo_export.export.parts import PART_FILE, read_part
from mammo_export.files import read_json, write_json
from mammo_export.stage import REPORT_FILE, StageSettings, WrittenRecipe
from mammo_infer.bundle import CHECKSUM_FILE, FORMAT, INDEX_FILE
from mammo_infer.reports.files import replacing

CARD_FILE = "MODEL_CARD.md"


class Settings(StageSettings):
    pass


def run(_settings: Settings, out: Path, recipe: WrittenRecipe, **stages: Path) -> None:
    written = read_json(recipe / "recipe.json")
    parts = {}
    for folder in stages.values():
        if (folder / PART_FILE).exists():
            slot, part = read_part(folder)
            parts[slot] = part.spec
            for name in part.spec.get("files", {}).values():
                shutil.copyfile(folder / name, out / name)
    # Two bundles that can answer differently never share a version.
    content = json.dumps([parts, _checksums(out, parts)], sort_keys=True)
    reports = {
        name: read_json(folder / REPORT_FILE) for name, folder in stages.items() if (folder / REPORT_FILE).exists()
    }
    index = {
        "format": FORMAT,
        "name": written["name"],
        "version": f"{written['version']}+{hashlib.sha256(content.encode()).hexdigest()[:8]}",
        "modality": "ultrasound" if parts["view"]["kind"].endswith("scan") else "mammogram",
        "classes": CLASSES if parts.get("calibration", {}).get("kind") == "three-class-platt" else CLASSES[1:],
        "parts": parts,
        "recipe": written,
        "results": {"training": reports, "evaluations": {}},
    }
    seal(out, index)


def seal(folder: Path, index: dict[str, Any]) -> None:
    """Write a bundle's index, the model card that follows from it, and the checksums."""
    card = model_card(index)
    write_json(folder / INDEX_FILE, index)
    checksums = _checksums(folder, index["parts"], INDEX_FILE)
    listing = "".join(f"{digest}  {name}\n" for name, digest in checksums.items())
    for name, text in ((CHECKSUM_FILE, listing), (CARD_FILE, card)):
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8", newline="\n")


def _checksums(folder: Path, parts: dict[str, Any], *others: str) -> dict[str, str]:
    names = [*others, *(name for spec in parts.values() for name in spec.get("files", {}).values())]
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in sorted(names)}
