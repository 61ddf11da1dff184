"""The run that `quantize` makes of a model from elsewhere."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import mammo_models
from mammo_export.data.cases import Case
from mammo_export.data.roles import MIN_PATIENTS_PER_CLASS, Shares, locked_away
from mammo_export.outside.model import OutsideModel
from mammo_export.runner.plan import StartingPoint, plan
from mammo_export.runner.recipe_files import Changes, read_recipe
from mammo_export.runner.run import RecipeRun
from mammo_export.stages import STAGES
from mammo_export.workspace.errors import DataError
from mammo_infer.analysis.model import Model
from mammo_infer.domain.errors import MammoError

_RECIPE = mammo_models.recipes()["mammogram"].with_name("shared") / "quantize.toml"
_SAMPLED = 40


def plan_quantizing(
    model: OutsideModel, cases: list[Case], whole: bool, modality: str, float_share: float | None
) -> tuple[RecipeRun, str]:
    """With whole images to calibrate on, it keeps the shipped scope check, and for lesions the shipped finder."""
    shipped = Model.load(modality)
    searches = not whole and _has_whole_images(cases, shipped)
    changes = Changes(
        without=[] if searches else ["finder"] if whole else ["finder", "scope"],
        stages={
            "views": {
                "modality": modality,
                "whole": whole,
                "size": shipped.view.size,
                "steps": shipped.view.steps,
                "reduced": True,
            },
            "int8": {} if float_share is None else {"float_share": float_share},
            "bundle": {"inputs": ["@base"] if whole or searches else []},
        },
    )
    run, _ = plan(read_recipe(str(_RECIPE)).changed(changes), "quantize", cases, StartingPoint(), STAGES)
    name = re.sub(r"[^\w.-]+", "-", Path(model.name).stem)[:40].strip("-.") or "model"
    run = replace(run, recipe=replace(run.recipe, about=run.recipe.about | {"name": f"{name}-int8"}), models=[model])
    if whole:
        return run, "Mode: whole images, with the shipped scope check."
    if searches:
        return (
            run,
            "Mode: lesions, with the shipped scope check and finder, so that the bundle searches whole images too.",
        )
    return run, "Mode: lesions alone. With too few whole images to calibrate a search, it will need --roi or --cropped."


def _has_whole_images(cases: list[Case], shipped: Model) -> bool:
    """Of both classes, in a sample of the rows."""
    unopened, found = locked_away(cases, Shares().test, {}), Counter[bool]()
    for malignant in (False, True):
        rows = [case for case in cases if case.malignant == malignant and case.patient not in unopened]
        for row in np.random.default_rng(0).permutation(len(rows))[: _SAMPLED // 2]:
            try:
                view = shipped.view.view_of(shipped.read(rows[row].image))
            except MammoError as error:
                raise DataError(f"{rows[row].where}: {rows[row].image}: {error}") from error
            box = rows[row].box_on(view)
            found[malignant] += not view.is_crop_of_any([view.mapping.to_copy(box)] if box else [])
            if found[malignant] > MIN_PATIENTS_PER_CLASS:
                break
    return min(found[False], found[True]) > MIN_PATIENTS_PER_CLASS
