"""The base bundle, with another scope check."""

from pathlib import Path
from typing import Any

from msgspec import structs

from mammo_export.bundles.base import BASE_INDEX
from mammo_export.bundles.sealing import gather_parts, seal_with_known_answers, version_of
from mammo_export.runner.stage import Stage
from mammo_export.workspace.contents import PUBLISH, REPORT_FILE, Base, BundlePart, Measurements, WrittenRecipe
from mammo_export.workspace.files import read_json
from mammo_export.workspace.settings import StageSettings
from mammo_infer.parts.index import BundleIndex


class ReplaceScope(Stage[StageSettings]):
    """Publishes the base bundle with a new scope check. Its other parts, and what their training measured, stay."""

    kind, makes, revision = "replace-scope", Measurements, 1

    def run(self, out: Path, recipe: WrittenRecipe, base: Base, scope: BundlePart) -> None:
        written, old = read_json(recipe / "recipe.json"), BundleIndex.parse(read_json(base / BASE_INDEX))
        (folder := out / PUBLISH / "bundle").mkdir(parents=True, exist_ok=True)
        parts = gather_parts([*(base / slot for slot in old.parts), scope], folder)
        name = self.inputs["scope"]
        # The test results were those of the old check, which refused other pictures.
        results: dict[str, Any] = old.results | {"evaluations": {}}
        results["training"] = results["training"] | {name: read_json(scope / REPORT_FILE)}
        index = structs.replace(
            old,
            name=written["name"],
            version=version_of(written, parts, folder),
            parts=parts,
            recipe=old.recipe
            | {
                "name": written["name"],
                "version": written["version"],
                "stages": old.recipe["stages"] | {name: written["stages"][name]},
            },
            results=results,
        )
        seal_with_known_answers(folder, index)
