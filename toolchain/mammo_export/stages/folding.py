"""Add to a recipe the stages that its split's `folds` asks for."""

from dataclasses import replace

from mammo_export.data.roles import Shares
from mammo_export.runner.recipe import Recipe, in_order
from mammo_export.runner.stage import Stage
from mammo_export.stages.fold_views import FoldViews
from mammo_export.stages.fold_views import Settings as FoldSettings
from mammo_export.stages.pool import PoolFolds
from mammo_export.workspace.contents import SOURCES
from mammo_export.workspace.pool import FOLD_MARK
from mammo_export.workspace.settings import StageSettings

# These inputs hold no weights, so every fold shares them.
_SHARED = {"views", "preprocessing", "soft_labels"}


def with_folds(recipe: Recipe, split: Stage[Shares]) -> Recipe:
    """Each stage behind a head or a calibration runs once on every patient, and once without each fold."""
    folds = range(1, split.settings.fold_count + 1)
    learners = _learners(recipe, _SHARED | {"finder"} if split.settings.one_finder else _SHARED)
    added: dict[str, Stage] = {}

    def add(stage: Stage) -> str:
        added[stage.name] = stage
        return stage.name

    def inputs_in(stage: Stage, fold: int | None) -> dict[str, str]:
        views = stage.inputs["views"]
        dealt = add(
            FoldViews(
                FoldSettings(fold=fold) if fold else FoldSettings(),
                _named(views, fold or "all"),
                {"split": split.name, "views": views},
            )
        )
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
            stage = replace(
                stage,
                inputs=stage.inputs | {"folds": add(PoolFolds(StageSettings(), _named(stage.name, "folds"), pooled))},
            )
        added[stage.name] = stage
    return replace(recipe, stages=in_order(added, recipe.about["name"]))


def _named(name: str, fold: object) -> str:
    return f"{name}{FOLD_MARK}{fold}"


def _pools(stage: Stage) -> bool:
    return any(parameter.name == "folds" for parameter in stage.input_parameters())


def _learners(recipe: Recipe, shared: set[str]) -> set[str]:
    """The stages that learn from patients, and whose weights reach a stage that pools."""
    reached: set[str] = set()
    for stage in reversed(recipe.stages):
        if _pools(stage) or stage.name in reached:
            reached |= {source for role, source in stage.inputs.items() if role not in shared} - SOURCES.keys()
    return {name for name in reached if "views" in recipe[name].inputs and not _pools(recipe[name])}
