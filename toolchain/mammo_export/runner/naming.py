"""A new bundle's name, which tells its results from those of the shipped bundles and of its base."""

import re
from collections.abc import Sequence

import mammo_models
from mammo_export.runner.recipe_files import Mode, RecipeFile, read_recipe

_CHANGES = {"fine-tune": "tuned", "calibrate-only": "recalibrated", "scope-only": "rescoped"}
_MAKE_THE_SHIPPED_BUNDLES = ("cbis-ddsm", "busi-uclm")


def bundle_name(written: RecipeFile, modes: Sequence[Mode], base: str | None) -> str:
    """`base` is the name of the bundle that the run starts from, if it has modes."""
    if written.named_by_its_user:
        return written.name
    is_shipped = written in map(read_recipe, _MAKE_THE_SHIPPED_BUNDLES)
    if modes and base and not (is_shipped and base == written.name and modes[0] == "scope-only"):
        return _derived(base, _CHANGES[modes[0]])
    return written.name if is_shipped else unlike_the_shipped(written.name)


def unlike_the_shipped(name: str) -> str:
    return f"{name}-custom" if name in mammo_models.bundles() else name


def _derived(base: str, change: str) -> str:
    """Rounds of the same change are counted, so that the name does not grow."""
    if again := re.fullmatch(rf"(.*-{change})(?:-(\d+))?", base):
        return f"{again[1]}-{int(again[2] or 1) + 1}"
    return f"{base}-{change}"
