"""The shipped recipes and bundles."""

from pathlib import Path

_ROOT = Path(__file__).resolve().parent


def bundles() -> dict[str, Path]:
    return {index.parent.name: index.parent.resolve() for index in sorted(_ROOT.glob("*/bundle.json"))}


def recipes() -> dict[str, Path]:
    return {recipe.stem: recipe for recipe in sorted(_ROOT.glob("recipes/*.toml"))}
