"""Write a bundle's index, the model card that follows from it, and the checksums."""

import hashlib
from pathlib import Path

from msgspec import to_builtins

from mammo_export.bundles.card import model_card
from mammo_export.workspace.files import write_json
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
