"""Copy the stages' products to the top of the run's folder."""

import shutil
import time
from pathlib import Path

from mammo_export.workspace.contents import ACCELERATORS, PUBLISH
from mammo_export.workspace.files import write_json
from mammo_export.workspace.run_folder import content_digest

LATEST_FILE = ".latest.json"


def publish(folders: dict[str, Path], work: Path) -> None:
    replaced = work / f"replaced-{time.time_ns()}"
    products = [product for folder in folders.values() for product in sorted((folder / PUBLISH).glob("*"))]
    for product in products:
        _publish(product, work, replaced)
    names, twin = {product.name for product in products}, work.parent / ACCELERATORS
    if "bundle" in names and ACCELERATORS not in names and receipt_for(twin, work).exists():
        _set_aside(twin, replaced)  # it is an earlier bundle's
    write_json(work / LATEST_FILE, {name: folder.name for name, folder in folders.items()})


def receipt_for(product: Path, work: Path) -> Path:
    """It holds the digest of what was last published under that name."""
    return work / f".published-{product.name}"


def _publish(product: Path, work: Path, replaced: Path) -> None:
    """Unless it is there already: a user may have recorded results in it."""
    target, receipt, made = work.parent / product.name, receipt_for(product, work), content_digest(product)
    if target.exists() and receipt.exists() and receipt.read_text() == made:
        return
    draft = work / f".publishing-{product.name}"
    if product.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(product, draft)
    else:
        shutil.copyfile(product, draft)
    _set_aside(target, replaced)
    draft.replace(target)
    receipt.write_text(made)


def _set_aside(published: Path, replaced: Path) -> None:
    if published.exists():
        replaced.mkdir(exist_ok=True)
        published.rename(replaced / published.name)
