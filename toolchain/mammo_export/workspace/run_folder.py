"""A run's folder: a subfolder for each stage, named by a hash of its key."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from mammo_export.workspace.contents import CHECKPOINTS
from mammo_infer.domain.errors import UsageError

DIGEST_FILE = ".digest"


@contextmanager
def claim(out: Path) -> Iterator[Path]:
    """The folder of stages, which no other run can enter meanwhile. The lock goes when its process does."""
    work = out.resolve() / "stages"
    if out.exists() and not work.is_dir() and (out.is_file() or any(out.iterdir())):
        raise UsageError(f"{out} holds other files, which a run could overwrite; name a new or empty folder")
    work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UsageError(f"another run is using {out}") from None
    try:
        yield work
    finally:
        lock.release()


def folder_for(work: Path, name: str, key: object) -> Path:
    return work / f"{name}-{key_digest(key)[:12]}"


def key_digest(key: object) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()


def finish(folder: Path, make: Callable[[Path], str | None]) -> Path:
    """Make it, unless it is there. It gets its name only when it is whole.

    If its files hold paths, `make` returns a digest that does not depend on them.
    """
    with FileLock(folder.with_name(f".{folder.name}.lock")):  # a cluster's worker may outlive the run that it served
        if not folder.exists():
            draft = folder.with_suffix(".partial")  # kept on failure: it holds the checkpoints
            draft.mkdir(exist_ok=True)
            digest = make(draft)
            (draft / DIGEST_FILE).write_text(digest or content_digest(draft))
            draft.rename(folder)
            shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    return folder


def digest_of(folder: Path) -> str:
    """Of what later stages can read. A stage that runs again to the same result leaves theirs valid."""
    return (folder / DIGEST_FILE).read_text()


def content_digest(path: Path) -> str:
    """Of a file, or of the files at the top of a folder."""
    digest = hashlib.sha256()
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        if file.is_file() and not file.name.startswith(".") and file.suffix != ".log":
            digest.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()
