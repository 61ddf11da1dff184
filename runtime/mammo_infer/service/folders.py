"""Durable writes, and what to do about a folder that does not take them."""

import os
import shutil
import stat
import uuid
from pathlib import Path

DRAFT_SUFFIX = ".draft"
# About a report and its overlay.
_LEAST_FREE_BYTES = 5_000_000


def write_whole(path: Path, drafts: Path, *pieces: bytes | memoryview) -> None:
    """Whole and on disk when this returns, or not there at all."""
    draft = drafts / f"{uuid.uuid4().hex}{DRAFT_SUFFIX}"
    file = draft.open("wb")
    try:
        with file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def fault_of(folder: Path) -> str | None:
    """Found without a write, since it is asked often, and a board's card wears."""
    if not os.path.isdir(folder):
        return "not a folder" if os.path.lexists(folder) else "missing"
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        return "read-only"
    return "full" if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES else None


def mend(folder: Path) -> str | None:
    """What was wrong and has been put right, if anything. Whatever stood in the folder's place is kept."""
    if os.path.isdir(folder):
        if (mode := stat.S_IMODE(folder.stat().st_mode)) & stat.S_IRWXU == stat.S_IRWXU:
            return None
        folder.chmod(mode | stat.S_IRWXU)
        return "was closed to its owner"
    fault = "was missing"
    if os.path.lexists(folder):
        kept = folder.rename(folder.with_name(f"{folder.name}.displaced-{uuid.uuid4().hex[:8]}"))
        fault = f"was not a folder, and is kept as {kept.name}"
    folder.mkdir(stat.S_IRWXU, parents=True)
    sync(folder.parent)
    return fault


def files_in(folder: Path) -> list[Path]:
    """None, if it can't be listed."""
    try:
        return sorted(folder.glob("*.dcm"))
    except OSError:
        return []
