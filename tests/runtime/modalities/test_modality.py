import ast
from pathlib import Path

import mammo_models
from mammo_infer.modalities import MODALITIES, every_modality
from mammo_infer.parts.kinds import LOADERS

ROOT = Path(__file__).parents[3]


def test_each_modality_names_parts_recipes_and_a_bundle_that_exist():
    for each in every_modality():
        kinds = [("view", kind) for kind in (*each.view_kinds, each.whole_view_kind)]
        assert {*kinds, ("scope", each.scope_kind), ("finder", each.finder_kind)} <= LOADERS.keys()
        assert {each.name, each.whole_image_recipe, each.lesion_recipe} <= mammo_models.recipes().keys()
        assert each.name in mammo_models.bundles()


def test_no_code_compares_a_modality_with_its_name():
    names = {*MODALITIES, *map(str.upper, MODALITIES), "DEFAULT_MODALITY"}
    compared = [
        f"{path}:{node.lineno}"
        for package in ("runtime", "toolchain")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare)
        and any(str(getattr(each, "value", getattr(each, "id", ""))) in names for each in ast.walk(node))
    ]
    assert compared == []
