"""A run's folder: a subfolder for each stage, named by a hash, and the products that they publish at the top."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

import mammo_models
from mammo_export.files import read_json, write_json
from mammo_export.stage import CHECKPOINTS, PUBLISH
from mammo_infer.bundle import INDEX_FILE, Bundle
from mammo_infer.errors import UsageError

_DIGEST_FILE = ".digest"
_LATEST_FILE = ".latest.json"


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
    return work / f"{name}-{hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:12]}"


def finish(folder: Path, make: Callable[[Path], None]) -> Path:
    """Make it, unless it is there. It gets its name only when it is whole."""
    with FileLock(folder.with_name(f".{folder.name}.lock")):  # a cluster's worker may outlive the run that it served
        if not folder.exists():
            draft = folder.with_suffix(".partial")  # kept on failure: it holds the checkpoints
            draft.mkdir(exist_ok=True)
            make(draft)
            (draft / _DIGEST_FILE).write_text(_digest(draft))
            draft.rename(folder)
            shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    return folder


def digest_of(folder: Path) -> str:
    """Of what later stages can read. A stage that runs again to the same result leaves theirs valid."""
    return (folder / _DIGEST_FILE).read_text()


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(folder.iterdir()):
        if file.is_file() and not file.name.startswith(".") and file.suffix != ".log":
            digest.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def publish(folders: dict[str, Path], work: Path) -> None:
    replaced = work / f"replaced-{time.time_ns()}"
    for folder in folders.values():
        _publish(folder, work.parent, replaced)
    write_json(work / _LATEST_FILE, {name: folder.name for name, folder in folders.items()})


def _publish(folder: Path, out: Path, replaced: Path) -> None:
    """Copy a stage's products to the top, unless they are there already: a user may have recorded results in them."""
    made = f"{folder.name} {(folder / _DIGEST_FILE).stat().st_mtime_ns}"  # a deleted stage comes back under its name
    for product in sorted((folder / PUBLISH).glob("*")):
        target, receipt = out / product.name, folder.parent / f".published-{product.name}"
        if target.exists() and receipt.exists() and receipt.read_text() == made:
            continue
        draft = folder.parent / f".publishing-{product.name}"
        if product.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
            shutil.copytree(product, draft)
        else:
            shutil.copyfile(product, draft)
        if target.exists():
            replaced.mkdir(exist_ok=True)
            target.rename(replaced / product.name)
        draft.replace(target)
        receipt.write_text(made)


def open_bundle(name_or_path: str) -> Bundle:
    """A shipped bundle, a bundle's folder, or the folder of the run that made it."""
    inside = Path(name_or_path, "bundle")
    is_run = (inside / INDEX_FILE).is_file() and inside.with_name("stages").is_dir()
    return Bundle.open(inside if is_run and name_or_path not in mammo_models.bundles() else name_or_path)


def stages_behind(bundle: Bundle) -> dict[str, Path]:
    """The folders of the stages that made a bundle, by name, while it lies in its run's folder."""
    work = bundle.folder.parent / "stages"
    names = read_json(work / _LATEST_FILE) if (work / _LATEST_FILE).exists() else {}
    folders = {name: work / folder for name, folder in names.items() if (work / folder).is_dir()}
    versions = [
        read_json(folder / INDEX_FILE)["version"] for folder in folders.values() if (folder / INDEX_FILE).exists()
    ]
    return folders if bundle.index["version"] in versions else {}
