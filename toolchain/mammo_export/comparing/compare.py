"""The `compare` command: run each variant on the same folds and seeds, and test their differences."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mammo_export.comparing import score
from mammo_export.comparing.significance import analyse
from mammo_export.comparing.text import comparison_text
from mammo_export.data import split
from mammo_export.data.cases import Case, read_cases
from mammo_export.data.folds import patient_folds
from mammo_export.errors import DataError, RecipeError
from mammo_export.files import read_json, write_json
from mammo_export.launch import launch
from mammo_export.plan import Start, plan
from mammo_export.recipe import Stage
from mammo_export.recipe_files import Changes, Written, read_recipe
from mammo_export.run import Job
from mammo_export.run_folder import claim
from mammo_export.stage import REPORT_FILE
from mammo_infer.errors import UsageError
from mammo_infer.reports.files import replacing

_SCORE = "@score"
_FOLDS = 5


def compare(
    recipes: list[str],
    manifests: list[Path],
    out: Path,
    folds: int | None,
    seeds: int,
    figures: list[str],
    start: Start,
    ray: str | None,
) -> str:
    if unknown := set(figures) - set(score.FIGURES):
        raise UsageError(f"unknown figure {min(unknown)}; use {', '.join(score.FIGURES)}")
    variants = _variants(recipes)
    rows = _development_rows(read_cases(manifests), variants, start)
    # Seeds alone repeat one fold.
    folded = _folded(rows, folds or _FOLDS)[: 1 if seeds > 1 and not folds else None]
    jobs: dict[str, list[Job]] = {name: [] for name in variants}
    modes = {}
    for fold, cases in enumerate(folded, 1):
        for seed in range(seeds):
            for name, (written, changes) in variants.items():
                job, modes[name] = plan(
                    written.model_copy(update={"seed": written.seed + seed}), name, cases, start, changes
                )
                jobs[name].append(_scored(job, f"{name}, fold {fold}, seed {written.seed + seed}: "))
    _check_comparable(jobs)
    every = [job for same_run in zip(*jobs.values(), strict=True) for job in same_run]
    with claim(out) as work:
        launch(every, [f"{name}. {mode}" for name, mode in modes.items()], work, ray)
        results = {
            "patients": len({case.patient for case in rows}),
            "folds": len(folded),
            "seeds": seeds,
            "figures": _analysed(jobs, len(folded)),
        }
        write_json(out / "comparison.json", results)
        text = comparison_text(results, figures)
        with replacing(out / "comparison.md") as draft:
            draft.write_text(text, encoding="utf-8")
    return text


def _variants(recipes: list[str]) -> dict[str, tuple[Written, Changes]]:
    variants: dict[str, tuple[Written, Changes]] = {}
    for recipe in recipes:
        written, stem = read_recipe(recipe), Path(recipe).stem
        prefix = f"{stem}: " if len(recipes) > 1 else ""
        listed = {prefix + name: changes for name, changes in written.variants.items()} or {stem: Changes()}
        if repeated := listed.keys() & variants.keys():
            raise UsageError(f"two recipes are called {min(repeated)}; rename one")
        variants |= {name: (written, changes) for name, changes in listed.items()}
    return variants


def _development_rows(cases: list[Case], variants: dict[str, tuple[Written, Changes]], start: Start) -> list[Case]:
    """A comparison is a choice, so it never sees a patient whom any of its recipes would keep for the test.

    Nor one whom the bundle to start from was trained on.
    """
    split.check_no_overlap(cases)
    earlier = split.known_roles(start.open().folder.parent) if start.bundle else {}
    unused = set(earlier)
    for name, (written, changes) in variants.items():
        stage = plan(written, name, cases, start, changes)[0].recipe.last("split")
        unused |= split.locked_away(cases, stage.settings.to_dict()["test"] if stage else 0, earlier)
    if not (rows := [case for case in cases if case.patient not in unused]):
        raise DataError("every patient is a test patient, or one whom the bundle to start from has seen")
    return rows


def _folded(cases: list[Case], count: int) -> list[list[Case]]:
    folds = patient_folds([case.patient for case in cases], np.array([case.malignant for case in cases]), 0, count)
    unseen = [set(rows.tolist()) for _, rows in folds]
    return [
        [replace(case, split=split.TEST if row in rows else "train") for row, case in enumerate(cases)]
        for rows in unseen
    ]


def _scored(job: Job, title: str) -> Job:
    if not (bundle := job.recipe.last("bundle")):
        raise RecipeError(f"{title}the recipe has no bundle stage, so there is nothing to measure")
    scoring = Stage(_SCORE, "score", {"data": "data", "bundle": bundle.name}, score.Settings(seed=0))
    return replace(job, recipe=replace(job.recipe, stages=[*job.recipe.stages, scoring]), title=title)


def _check_comparable(jobs: dict[str, list[Job]]) -> None:
    named: dict[str, str] = {}
    for name, runs in jobs.items():
        if len({tuple(stage.kind for stage in job.recipe.stages) for job in runs}) > 1:
            raise DataError(
                f"{name}: some folds have too few benign lesions, and would train another way; use more folds"
            )
        twin = named.setdefault(repr(runs[0].recipe.stages), name)
        if twin != name:
            raise RecipeError(f"'{twin}' and '{name}' would run the same stages: what tells them apart is not used")


def _analysed(jobs: dict[str, list[Job]], folds: int) -> dict[str, Any]:
    def samples(values: list[float]) -> np.ndarray:
        """A fold's seeds are measured on the same patients, so together they count once."""
        return np.reshape(values, (folds, -1)).mean(axis=1) if folds > 1 else np.array(values)

    scores = {name: [read_json(job.folders[_SCORE] / REPORT_FILE) for job in runs] for name, runs in jobs.items()}
    analysed = {}
    for figure in dict.fromkeys(figure for runs in scores.values() for run in runs for figure in run):
        whole = {name: runs for name, runs in scores.items() if all(figure in run for run in runs)}
        if whole:
            analysed[figure] = analyse({name: samples([run[figure] for run in runs]) for name, runs in whole.items()})
    return analysed
