"""What several stages have to know of the recipe around them."""

from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.workspace.errors import RecipeError
from mammo_infer.parts.classifier import FeatureSettings


def choice_behind(stage: Stage, recipe: Recipe) -> Stage:
    """The stage that chose its preprocessing, which a search for a student may have passed on."""
    return choice_behind(recipe[stage.inputs["preprocessing"]], recipe) if "preprocessing" in stage.inputs else stage


def patch_cost(stage: Stage, work: Workload, recipe: Recipe) -> tuple[float, int]:
    """A classifier's, against MobileNetV2's at 128 px; and how many copies of each lesion make an epoch."""
    from mammo_export.networks.backbones import BACKBONES, Layout

    origin = recipe.origin(stage)
    if "preprocessing" in origin.inputs:
        choice = choice_behind(origin, recipe).settings
        cost = BACKBONES[origin.settings.backbone].cost_with(origin.settings)
        return cost * (choice.size / 128) ** 2, 4 if choice.augment == "flips" else 1
    assert work.base
    stored = work.base.mass_parts["features"].settings(FeatureSettings)
    backbone = BACKBONES.get(stored.backbone or "", BACKBONES["mobilenet_v2"])
    return backbone.cost_with(Layout(**stored.layout)) * (stored.patch.size / 128) ** 2, 1


def check_reads_the_selection(stage: Stage, recipe: Recipe) -> None:
    selections = [each.name for each in recipe.stages if each.slot == "selection"]
    if selections and selections[-1] not in stage.inputs.values():
        raise RecipeError(
            f"it must read the stage '{selections[-1]}', or the head would get other values than it learned"
        )
