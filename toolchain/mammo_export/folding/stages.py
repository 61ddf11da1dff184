"""Add to a recipe the stages that its split's `folds` asks for."""

import inspect
from dataclasses import replace
from typing import Any

from mammo_export.data.split import Settings as SplitSettings
from mammo_export.folding.pool import FOLD_MARK
from mammo_export.recipe import Recipe, Stage, in_order
from mammo_export.stage import SOURCES, load_stage

# These inputs hold no weights, so every fold shares them.
_SHARED = {"views", "preprocessing"}


def with_folds(recipe: Recipe) -> Recipe:
    """Each stage behind a head or a calibration runs once on every patient, and once without each fold."""
    split = recipe.last("split")
    if not (split and isinstance(split.settings, SplitSettings) and split.settings.fold_count):
        return recipe
    folds = range(1, split.settings.fold_count + 1)
    learners = _learners(recipe, _SHARED | {"finder"} if split.settings.one_finder else _SHARED)
    added: dict[str, Stage] = {}

    def add(name: str, kind: str, inputs: dict[str, str], **settings: Any) -> str:
        added[name] = Stage(name, kind, inputs, load_stage(kind).Settings(**settings))
        return name

    def inputs_in(stage: Stage, fold: int | None) -> dict[str, str]:
        views = stage.inputs["views"]
        dealt = add(_named(views, fold or "all"), "fold-views", {"split": split.name, "views": views}, fold=fold)
        own = {role: _named(source, fold) for role, source in stage.inputs.items() if fold and source in learners}
        return own | {"views": dealt}

    for stage in recipe.stages:
        if stage.name in learners:
            for fold in folds:
                name = _named(stage.name, fold)
                added[name] = replace(stage, name=name, inputs=stage.inputs | inputs_in(stage, fold))
            stage = replace(stage, inputs=stage.inputs | inputs_in(stage, None))
        elif _pools(stage):
            pooled = {_named(role, fold): source for fold in folds for role, source in inputs_in(stage, fold).items()}
            stage = replace(stage, inputs=stage.inputs | {"folds": add(_named(stage.name, "folds"), "pool", pooled)})
        added[stage.name] = stage
    return replace(recipe, stages=in_order(added, recipe.about["name"]))


def _named(name: str, fold: object) -> str:
    return f"{name}{FOLD_MARK}{fold}"


def _pools(stage: Stage) -> bool:
    return "folds" in inspect.signature(load_stage(stage.kind).run).parameters


def _learners(recipe: Recipe, shared: set[str]) -> set[str]:
    """The stages that learn from patients, and whose weights reach a stage that pools."""
    reached: set[str] = set()
    for stage in reversed(recipe.stages):
        if _pools(stage) or stage.name in reached:
            reached |= {source for role, source in stage.inputs.items() if role not in shared} - SOURCES.keys()
    return {name for name in reached if "views" in recipe[name].inputs and not _pools(recipe[name])}
