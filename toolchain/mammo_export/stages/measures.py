"""Make the hand-crafted measures a bundle's feature source. There is nothing to train."""

from pathlib import Path

from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.training.preprocessing import PATCH_FILE
from mammo_export.workspace.contents import BundlePart, Preprocessing
from mammo_export.workspace.errors import RecipeError
from mammo_export.workspace.files import read_json
from mammo_export.workspace.parts import write_part
from mammo_export.workspace.settings import StageSettings


class UseMeasures(Stage[StageSettings]):
    """Makes 104 hand-crafted measures the features of a lesion, in place of a network."""

    kind, makes, revision = "measures", BundlePart, 1

    def run(self, out: Path, preprocessing: Preprocessing) -> None:
        write_part(out, "features", {"kind": "measures", "patch": read_json(preprocessing / PATCH_FILE)})

    def check(self, recipe: Recipe) -> None:
        if not any(stage.slot == "head" for stage in recipe.stages):
            raise RecipeError("measures are no verdict, so the recipe needs a head")
