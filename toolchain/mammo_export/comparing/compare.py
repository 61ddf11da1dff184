"""The `compare` command: run each variant on the same folds and seeds, and test their differences."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mammo_export.comparing.text import comparison_text, write_comparison
from mammo_export.data.cases import Case, read_cases
from mammo_export.data.folds import patient_folds
from mammo_export.data.roles import TEST, Shares, check_no_overlap, known_roles, locked_away
from mammo_export.metrics.significance import analyse
from mammo_export.runner.launch import launch
from mammo_export.runner.plan import StartingPoint, plan
from mammo_export.runner.recipe_files import Changes, RecipeFile, read_recipe
from mammo_export.runner.run import RecipeRun
from mammo_export.stages import STAGES
from mammo_export.stages.score import FIGURES, Score
from mammo_export.workspace.contents import DATA, REPORT_FILE, DraftBundle
from mammo_export.workspace.errors import DataError, RecipeError
from mammo_export.workspace.files import read_json
from mammo_export.workspace.run_folder import claim
from mammo_export.workspace.settings import StageSettings
from mammo_infer.domain.errors import UsageError

_SCORE = "@score"
_FOLDS = 5


def compare(
    recipes: list[str],
    manifests: list[Path],
    out: Path,
    folds: int | None,
    seeds: int,
    figures: list[str],
    start: StartingPoint,
    ray: str | None,
) -> str:
    if unknown := set(figures) - set(FIGURES):
        raise UsageError(f"unknown figure {min(unknown)}; use {', '.join(FIGURES)}")
    variants = _variants(recipes)
    rows = _development_rows(read_cases(manifests), variants, start)
    # Seeds alone repeat one fold.
    folded = _folded(rows, folds or _FOLDS)[: 1 if seeds > 1 and not folds else None]
    by_variant: dict[str, list[RecipeRun]] = {name: [] for name in variants}
    modes = {}
    for fold, cases in enumerate(folded, 1):
        for seed in range(seeds):
            for name, (written, changes) in variants.items():
                run, modes[name] = plan(
                    written.model_copy(update={"seed": written.seed + seed}), name, cases, start, STAGES, changes
                )
                by_variant[name].append(_scored(run, f"{name}, fold {fold}, seed {written.seed + seed}: "))
    _check_comparable(by_variant)
    every = [run for same_run in zip(*by_variant.values(), strict=True) for run in same_run]
    with claim(out) as work:
        launch(every, [f"{name}. {mode}" for name, mode in modes.items()], work, ray)
        results = {
            "patients": len({case.patient for case in rows}),
            "folds": len(folded),
            "seeds": seeds,
            "figures": _analysed(by_variant, len(folded)),
        }
        return write_comparison(out, results, comparison_text(results, figures))


def _variants(recipes: list[str]) -> dict[str, tuple[RecipeFile, Changes]]:
    variants: dict[str, tuple[RecipeFile, Changes]] = {}
    for recipe in recipes:
        written, stem = read_recipe(recipe), Path(recipe).stem
        prefix = f"{stem}: " if len(recipes) > 1 else ""
        listed = {prefix + name: changes for name, changes in written.variants.items()} or {stem: Changes()}
        if repeated := listed.keys() & variants.keys():
            raise UsageError(f"two recipes are called {min(repeated)}; rename one")
        variants |= {name: (written, changes) for name, changes in listed.items()}
    return variants


def _development_rows(
    cases: list[Case], variants: dict[str, tuple[RecipeFile, Changes]], start: StartingPoint
) -> list[Case]:
    """A comparison is a choice, so it never sees a patient whom any of its recipes would keep for the test.

    Nor one whom the bundle to start from was trained on.
    """
    check_no_overlap(cases)
    earlier = known_roles(start.open().folder.parent) if start.bundle else {}
    unused = set(earlier)
    for name, (written, changes) in variants.items():
        shares = plan(written, name, cases, start, STAGES, changes)[0].recipe.settings_of(Shares)
        unused |= locked_away(cases, shares.test if shares else 0, earlier)
    if not (rows := [case for case in cases if case.patient not in unused]):
        raise DataError("every patient is a test patient, or one whom the bundle to start from has seen")
    return rows


def _folded(cases: list[Case], count: int) -> list[list[Case]]:
    folds = patient_folds([case.patient for case in cases], np.array([case.malignant for case in cases]), 0, count)
    unseen = [set(rows.tolist()) for _, rows in folds]
    return [
        [replace(case, split=TEST if row in rows else "train") for row, case in enumerate(cases)] for rows in unseen
    ]


def _scored(run: RecipeRun, title: str) -> RecipeRun:
    if not (bundle := run.recipe.making(DraftBundle)):
        raise RecipeError(f"{title}the recipe has no bundle stage, so there is nothing to measure")
    scoring = Score(StageSettings(), _SCORE, {"data": DATA, "bundle": bundle.name})
    return replace(run, recipe=replace(run.recipe, stages=[*run.recipe.stages, scoring]), title=title)


def _check_comparable(by_variant: dict[str, list[RecipeRun]]) -> None:
    named: dict[str, str] = {}
    for name, runs in by_variant.items():
        if len({tuple(stage.kind for stage in run.recipe.stages) for run in runs}) > 1:
            raise DataError(
                f"{name}: some folds have too few benign lesions, and would train another way; use more folds"
            )
        twin = named.setdefault(repr(runs[0].recipe.stages), name)
        if twin != name:
            raise RecipeError(f"'{twin}' and '{name}' would run the same stages: what tells them apart is not used")


def _analysed(by_variant: dict[str, list[RecipeRun]], folds: int) -> dict[str, Any]:
    def samples(values: list[float]) -> np.ndarray:
        """A fold's seeds are measured on the same patients, so together they count once."""
        return np.reshape(values, (folds, -1)).mean(axis=1) if folds > 1 else np.array(values)

    scores = {name: [read_json(run.folders[_SCORE] / REPORT_FILE) for run in runs] for name, runs in by_variant.items()}
    analysed = {}
    for figure in dict.fromkeys(figure for runs in scores.values() for run in runs for figure in run):
        whole = {name: runs for name, runs in scores.items() if all(figure in run for run in runs)}
        if whole:
            analysed[figure] = analyse({name: samples([run[figure] for run in runs]) for name, runs in whole.items()})
    return analysed
