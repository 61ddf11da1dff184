"""Run recipes' stages, each as soon as its inputs are ready, and skip each one that has a finished folder."""

import gc
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from mammo_export.bundles.base import base_key, store_base
from mammo_export.data.cases import Case, save_cases
from mammo_export.data.checksums import remembered_checksums, rows_digest
from mammo_export.outside.model import OutsideModel, store_models
from mammo_export.runner.migration import digest_aliases
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.workspace.contents import BASE, DATA, MODELS, NEGATIVES
from mammo_export.workspace.errors import RecipeError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parallel import result_of, submit
from mammo_export.workspace.progress import say
from mammo_export.workspace.run_folder import digest_of, finish, folder_for
from mammo_infer.parts.bundle import Bundle


@dataclass
class RecipeRun:
    """One recipe on one set of rows. `folders` holds what is finished, by the stage's name."""

    recipe: Recipe
    cases: list[Case]
    base: Bundle | None = None
    test_patients: set[str] = field(default_factory=set)
    negatives: list[Case] = field(default_factory=list)
    models: list[OutsideModel] = field(default_factory=list)
    title: str = ""
    folders: dict[str, Path] = field(default_factory=dict)

    @cached_property
    def expanded(self) -> Recipe:
        return self.recipe.expanded()

    def store_sources(self, work: Path) -> None:
        written = self.recipe.to_dict()
        unopened = set() if any(stage.reads_test_rows for stage in self.recipe.stages) else self.test_patients
        self.folders[DATA] = _store_rows(work, DATA, self.cases, unopened)
        if self.recipe.reads(NEGATIVES):
            sizes = list(Counter(case.manifest for case in self.negatives).values())
            self.folders[NEGATIVES] = _store_rows(work, NEGATIVES, self.negatives, set(), sizes)
        if self.recipe.reads(MODELS):
            if not self.models:
                raise RecipeError(f"the recipe reads {MODELS}, so it needs a model; give one with --teacher")
            described = [model.description() for model in self.models]
            self.folders[MODELS] = finish(folder_for(work, MODELS, described), partial(store_models, self.models))
        self.folders["recipe"] = finish(
            folder_for(work, "recipe", written), lambda folder: write_json(folder / "recipe.json", written)
        )
        if self.base:
            self.folders[BASE] = finish(folder_for(work, BASE, base_key(self.base)), partial(store_base, self.base))

    def ready(self, work: Path) -> Iterator[tuple[Stage, Path]]:
        """The stages that could start now, with their folders. It takes note of those that are finished."""
        aliases = digest_aliases(work)
        for stage in self.remaining:
            if all(source in self.folders for source in stage.inputs.values()):
                inputs = self.inputs_of(stage)
                digests = {role: aliases.get(digest := digest_of(each), digest) for role, each in inputs.items()}
                folder = folder_for(work, stage.name, stage.key(digests))
                if folder.exists():
                    stage.relocate(folder, inputs)
                    self.folders[stage.name] = folder
                else:
                    yield stage, folder

    def inputs_of(self, stage: Stage) -> dict[str, Path]:
        return {role: self.folders[source] for role, source in stage.inputs.items()}

    @property
    def remaining(self) -> list[Stage]:
        return [stage for stage in self.expanded.stages if stage.name not in self.folders]


def _store_rows(work: Path, name: str, cases: list[Case], unopened: set[str], *more: object) -> Path:
    opened = [case for case in cases if case.patient not in unopened]
    digest = rows_digest(cases, remembered_checksums(opened, work), *more)
    folder = finish(folder_for(work, name, digest), lambda _folder: digest)
    save_cases(folder, cases)  # every time, for where the files lie now
    return folder


def run_stages(runs: list[RecipeRun], work: Path) -> None:
    """Runs share every stage that they have in common."""
    running: dict[Path, Future[Any]] = {}
    while True:
        ready: dict[Path, tuple[RecipeRun, Stage]] = {}
        for run in runs:
            for stage, folder in run.ready(work):
                ready.setdefault(folder, (run, stage))
        if not ready and not running:
            return
        for folder, (run, stage) in ready.items():
            if folder not in running:
                stages = run.expanded.stages
                heading = f"{run.title}[{stages.index(stage) + 1}/{len(stages)}] {stage.name}"
                running[folder] = submit(
                    partial(_run_stage, stage, run.inputs_of(stage), folder, heading), among=len(ready)
                )
                if running[folder].done():  # in one process, keep to the recipe's order
                    break
        wait(running.values(), return_when=FIRST_COMPLETED)
        for folder in [folder for folder, future in running.items() if future.done()]:
            result_of(running.pop(folder))


def _run_stage(stage: Stage, inputs: dict[str, Path], folder: Path, heading: str) -> None:
    say(heading)
    started = time.monotonic()
    finish(folder, partial(stage.run, **inputs))
    gc.collect()  # a network is full of cycles, and would still be there while the next one trains
    say(f"  {stage.name} ready after {time.monotonic() - started:.0f} s")
