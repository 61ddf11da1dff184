"""Add to a recipe the stages that a dense finder's `teachers` and `time_share` ask for.

They follow the finder's own settings, so a recipe that makes the finder small or brief makes them so too.
"""

from dataclasses import replace
from typing import Any

from mammo_export.runner.recipe import Recipe, in_order
from mammo_export.runner.stage import Stage
from mammo_export.stages.ask_finders import AskFinders
from mammo_export.stages.bundle import AssembleBundle
from mammo_export.stages.search_finder import SearchFinder
from mammo_export.stages.search_finder import Settings as SearchSettings
from mammo_export.training.finder_settings import FinderSettings
from mammo_export.workspace.pool import FOLD_MARK
from mammo_export.workspace.settings import StageSettings

_INHERITED = {"batch", "weight_decay", "method", "patients", "pretrained", "height", "width", "patch", "whole_share"}


def with_helpers(recipe: Recipe, finder: Stage[FinderSettings]) -> Recipe:
    """Each fold's copy of the finder gets its own."""
    stages: dict[str, Stage] = {}
    for stage in recipe.stages:
        is_new = stage.name.partition(FOLD_MARK)[0] == finder.name and "start" not in stage.inputs
        stages |= {each.name: each for each in (_steps(stage) if is_new else [stage])}
    reported = {each.name: each.name for each in _steps(finder) if each.name in stages}
    for name, stage in stages.items():
        if isinstance(stage, AssembleBundle) and finder.name in stage.inputs.values():
            stages[name] = replace(stage, inputs=stage.inputs | reported)
    return replace(recipe, stages=in_order(stages, recipe.about["name"]))


def _steps(finder: Stage[FinderSettings]) -> list[Stage]:
    """The last is the finder itself."""
    own, views = finder.settings, {"views": finder.inputs["views"]}
    stem, mark, fold = finder.name.partition(FOLD_MARK)

    def named(what: str) -> str:
        return f"{stem}-{what}{mark}{fold}"

    def trained(what: str, **changes: Any) -> Stage:
        inherited = own.model_dump(include=_INHERITED | {"dense", "settling", "side_tasks"}, exclude_unset=True)
        settings = FinderSettings(**inherited, epochs=own.epochs, **changes)
        return replace(finder, settings=settings, name=named(what), inputs=views)

    # Fitting the image's label makes a teacher's maps worse to learn from.
    helpers = [
        trained(
            f"teacher-{number}",
            backbone=backbone,
            seed=own.seed + number,
            learning_rate=own.learning_rate,
            image_weight=0,
        )
        for number, backbone in enumerate(own.teachers, 1)
    ]
    inputs = dict(finder.inputs)
    if helpers:
        teachers = {f"teacher-{number}": each.name for number, each in enumerate(helpers, 1)}
        helpers.append(AskFinders(StageSettings(seed=own.seed), named("ensemble"), views | teachers))
        inputs["soft_maps"] = named("ensemble")
    if own.time_share == 1:
        return [*helpers, replace(finder, inputs=inputs)]

    if own.backbone in own.teachers:
        draft = helpers[own.teachers.index(own.backbone)]
    else:
        draft = trained("draft", backbone=own.backbone, seed=own.seed, learning_rate=own.learning_rate, image_weight=0)
        helpers.append(draft)
    effort = SearchSettings(seed=own.seed, time_share=own.time_share, patch=own.patch)
    search = SearchFinder(effort, named("search"), views | {"finder": draft.name})
    settings = own.model_copy(update={"epochs": round(own.student_share * own.epochs, 6)})
    return [
        *helpers,
        search,
        replace(finder, settings=settings, inputs=inputs | {"start": draft.name, "shape": search.name}),
    ]
