"""Gather the parts and reports of earlier stages into a bundle."""

import shutil
from pathlib import Path

from mammo_export.bundles.sealing import gather_parts, seal, version_of
from mammo_export.data.cases import CLASSES
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.stages.shared import check_reads_the_selection
from mammo_export.workspace.contents import ACCELERATORS, REPORT_FILE, DraftBundle, WrittenRecipe
from mammo_export.workspace.files import read_json
from mammo_export.workspace.parts import modality_of_view
from mammo_export.workspace.settings import StageSettings
from mammo_infer.parts.index import BundleIndex


class AssembleBundle(Stage[StageSettings]):
    """Gathers the parts and the reports of the stages that it reads into a bundle."""

    kind, makes, revision = "bundle", DraftBundle, 1

    def run(self, out: Path, recipe: WrittenRecipe, **stages: Path) -> None:
        written = read_json(recipe / "recipe.json")
        parts = gather_parts(stages.values(), out)
        for folder in stages.values():
            if (folder / ACCELERATORS).is_dir():
                shutil.copytree(folder / ACCELERATORS, out / ACCELERATORS, dirs_exist_ok=True)
        reports = {
            name: read_json(folder / REPORT_FILE) for name, folder in stages.items() if (folder / REPORT_FILE).exists()
        }
        has_three_classes = parts.get("calibration", {}).get("kind") == "three-class-platt"
        index = BundleIndex(
            format=1,  # it holds the one task that a recipe makes, and every device reads it
            name=written["name"],
            version=version_of(written, parts, out),
            modality=modality_of_view(parts["view"]["kind"]).name,
            classes=list(CLASSES if has_three_classes else CLASSES[1:]),
            parts=parts,
            recipe=written,
            results={"training": reports, "evaluations": {}},
        )
        seal(out, index)

    def check(self, recipe: Recipe) -> None:
        check_reads_the_selection(self, recipe)
