"""Run a recipe's stages in order, skipping each one whose settings and inputs have a finished folder."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from mammo_export.data.cases import Case, read_cases, save_cases
from mammo_export.files import write_json
from mammo_export.recipe import Recipe
from mammo_export.stage import CHECKPOINTS, PUBLISH, load_stage, say
from mammo_infer.errors import UsageError

_DIGEST_FILE = ".digest"


def run_recipe(recipe: Recipe, manifests: list[Path], out: Path) -> None:
    cases = read_cases(manifests)
    work = out / "stages"
    if out.exists() and not work.is_dir() and (out.is_file() or any(out.iterdir())):
        raise UsageError(f"{out} holds other files, which a run could overwrite; name a new or empty folder")
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / ".lock", timeout=0):
            replaced = work / f"replaced-{time.time_ns()}"
            for folder in _run_stages(recipe, cases, work):
                _publish(folder, out, replaced)
    except Timeout:
        raise UsageError(f"another run is using {out}") from None


def _run_stages(recipe: Recipe, cases: list[Case], work: Path) -> list[Path]:
    written = recipe.to_dict()
    stamps = [_stamp(file) for case in cases if case.split != "test" for file in case.files]

    def save_data(folder: Path) -> None:
        save_cases(folder, cases)
        write_json(folder / "stamps.json", stamps)

    folders = {
        "data": _finished(work, "data", [repr(cases), stamps], save_data),
        "recipe": _finished(work, "recipe", written, lambda folder: write_json(folder / "recipe.json", written)),
    }
    for number, stage in enumerate(recipe.stages, 1):
        say(f"[{number}/{len(recipe.stages)}] {stage.name}")
        inputs = {role: folders[source] for role, source in stage.inputs.items()}
        digests = {role: (folder / _DIGEST_FILE).read_text() for role, folder in inputs.items()}
        key = [stage.kind, stage.settings.model_dump(mode="json"), digests]
        make = partial(load_stage(stage.kind).run, stage.settings, **inputs)
        started = time.monotonic()
        folders[stage.name] = _finished(work, stage.name, key, make)
        say(f"  ready after {time.monotonic() - started:.0f} s")
    return list(folders.values())


def _finished(work: Path, name: str, key: object, make: Callable[[Path], None]) -> Path:
    folder = work / f"{name}-{hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:12]}"
    if not folder.exists():
        draft = folder.with_suffix(".partial")  # kept on failure: it holds the checkpoints
        draft.mkdir(exist_ok=True)
        make(draft)
        (draft / _DIGEST_FILE).write_text(_digest(draft))
        draft.rename(folder)
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    return folder


def _digest(folder: Path) -> str:
    """Of what later stages can read. A stage that runs again to the same result leaves theirs valid."""
    digest = hashlib.sha256()
    for file in sorted(folder.iterdir()):
        if file.is_file() and not file.name.startswith(".") and file.suffix != ".log":
            digest.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def _stamp(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None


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
