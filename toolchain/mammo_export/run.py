"""Run recipes' stages, each as soon as its inputs are ready, and skip each one that has a finished folder."""

import gc
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from mammo_export.data.cases import Case, save_cases
from mammo_export.files import write_json
from mammo_export.folding.stages import with_folds
from mammo_export.parallel import outcome, submit
from mammo_export.recipe import Recipe, Stage
from mammo_export.reuse.base import base_key, store_base
from mammo_export.run_folder import digest_of, finish, folder_for
from mammo_export.stage import BASE, load_stage, say
from mammo_infer.bundle import Bundle


@dataclass
class Job:
    """One recipe on one set of rows. `folders` holds what is finished, by the stage's name."""

    recipe: Recipe
    cases: list[Case]
    base: Bundle | None = None
    title: str = ""
    folders: dict[str, Path] = field(default_factory=dict)

    @cached_property
    def unfolded(self) -> Recipe:
        """Every stage that runs."""
        return with_folds(self.recipe)

    def store_sources(self, work: Path) -> None:
        written = self.recipe.to_dict()
        stamps = [_stamp(file) for case in self.cases if case.split != "test" for file in case.files]

        def save_data(folder: Path) -> None:
            save_cases(folder, self.cases)
            write_json(folder / "stamps.json", stamps)

        self.folders["data"] = finish(folder_for(work, "data", [repr(self.cases), stamps]), save_data)
        self.folders["recipe"] = finish(
            folder_for(work, "recipe", written), lambda folder: write_json(folder / "recipe.json", written)
        )
        if self.base:
            self.folders[BASE] = finish(folder_for(work, BASE, base_key(self.base)), partial(store_base, self.base))

    def ready(self, work: Path) -> Iterator[tuple[Stage, Path]]:
        """The stages that could start now, with their folders. It takes note of those that are finished."""
        for stage in self.remaining:
            if all(source in self.folders for source in stage.inputs.values()):
                digests = {role: digest_of(self.folders[source]) for role, source in stage.inputs.items()}
                folder = folder_for(work, stage.name, [stage.kind, stage.settings.to_dict(), digests])
                if folder.exists():
                    self.folders[stage.name] = folder
                else:
                    yield stage, folder

    @property
    def remaining(self) -> list[Stage]:
        return [stage for stage in self.unfolded.stages if stage.name not in self.folders]


def run_jobs(jobs: list[Job], work: Path) -> None:
    """Jobs share every stage that they have in common."""
    running: dict[Path, Future[Any]] = {}
    while True:
        ready: dict[Path, tuple[Job, Stage]] = {}
        for job in jobs:
            for stage, folder in job.ready(work):
                ready.setdefault(folder, (job, stage))
        if not ready and not running:
            return
        for folder, (job, stage) in ready.items():
            if folder not in running:
                stages = job.unfolded.stages
                heading = f"{job.title}[{stages.index(stage) + 1}/{len(stages)}] {stage.name}"
                inputs = {role: job.folders[source] for role, source in stage.inputs.items()}
                running[folder] = submit(partial(_run_stage, stage, inputs, folder, heading), among=len(ready))
                if running[folder].done():  # in one process, keep to the recipe's order
                    break
        wait(running.values(), return_when=FIRST_COMPLETED)
        for folder in [folder for folder, future in running.items() if future.done()]:
            outcome(running.pop(folder))


def _run_stage(stage: Stage, inputs: dict[str, Path], folder: Path, heading: str) -> None:
    say(heading)
    started = time.monotonic()
    finish(folder, partial(load_stage(stage.kind).run, stage.settings, **inputs))
    gc.collect()  # a network is full of cycles, and would still be there while the next one trains
    say(f"  {stage.name} ready after {time.monotonic() - started:.0f} s")


def _stamp(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None
