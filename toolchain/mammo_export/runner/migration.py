"""Bring a run folder of format 1 to format 2, so that none of its stages has to run again."""

from pathlib import Path

from mammo_export.data.split_folder import CHECKSUMS_FILE, split_digest
from mammo_export.workspace.contents import PUBLISH
from mammo_export.workspace.files import read_json, write_json
from mammo_export.workspace.publishing import LATEST_FILE, receipt_for
from mammo_export.workspace.run_folder import DIGEST_FILE, content_digest, digest_of
from mammo_infer.domain.errors import UsageError
from mammo_infer.reports.files import replacing

_FORMAT, _FORMAT_FILE, _ALIASES_FILE = 2, ".format", ".aliases.json"


def migrate(work: Path) -> None:
    """It adds files, and rewrites the receipts. Interrupted, it can start again."""
    stated = int((work / _FORMAT_FILE).read_text()) if (work / _FORMAT_FILE).exists() else 1
    if stated > _FORMAT:
        raise UsageError(f"{work.parent}: run folder format {stated} is newer than this one; upgrade mammo-edge")
    if stated == _FORMAT:
        return
    finished = sorted(
        (file.parent for file in work.glob(f"*/{DIGEST_FILE}")), key=lambda folder: folder.stat().st_mtime
    )
    latest = read_json(work / LATEST_FILE).values() if (work / LATEST_FILE).exists() else ()
    splits = [folder for folder in finished if (folder / CHECKSUMS_FILE).exists()]
    splits.sort(key=lambda folder: folder.name in latest)  # of two with the same rows, the one in use counts
    if splits:
        write_json(work / _ALIASES_FILE, {split_digest(folder): digest_of(folder) for folder in splits})
    for folder in finished:
        for product in (folder / PUBLISH).glob("*"):
            receipt = receipt_for(product, work)
            if receipt.exists() and receipt.read_text().startswith(f"{folder.name} "):
                receipt.write_text(content_digest(product))
    with replacing(work / _FORMAT_FILE) as draft:
        draft.write_text(str(_FORMAT))


def digest_aliases(work: Path) -> dict[str, str]:
    """In format 1 a split's digest held its paths. The stages that were keyed by it keep those keys."""
    return read_json(work / _ALIASES_FILE) if (work / _ALIASES_FILE).exists() else {}
