"""A bundle's `bundle.json`, as typed objects. See docs/bundles.md for the format."""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

FORMAT = 2
# Format 1 has only this task, whose parts stand beside the shared ones.
MASSES = "masses"
SHARED_SLOTS = ("view", "scope")
# No size or weight comes near it, and one past it could exhaust the memory.
_MAX_SETTING = 4096

Size = Annotated[int, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
# By slot. A part's other settings are typed by its kind, as it is loaded.
PartSpecs = dict[str, dict[str, Any]]
_Typed = TypeVar("_Typed")


class FieldError(ValueError):
    """A value in the index that is missing, or of the wrong type or range."""


class BundleIndex(Struct, frozen=True, omit_defaults=True):
    format: Size
    name: str
    version: str
    modality: str
    classes: list[str]
    parts: PartSpecs
    tasks: dict[str, PartSpecs] = {}
    recipe: dict[str, Any] = {}
    results: dict[str, Any] = {}
    known_answers: dict[str, dict[str, float | None]] = {}  # by engine

    @property
    def mass_specs(self) -> PartSpecs:
        """The parts that a mass is judged by, in either format."""
        return self.parts | self.tasks.get(MASSES, {})

    @classmethod
    def parse(cls, content: object) -> "BundleIndex":
        index = typed(content, cls, "")
        _check_range(index.parts, "parts")
        _check_range(index.tasks, "tasks")
        if index.tasks if index.format == 1 else MASSES not in index.tasks:
            raise FieldError(f"`tasks`: format 1 has none, and a later format has at least `{MASSES}`")
        return index


class _Format(Struct):
    format: Size


def format_of_index(content: object) -> int:
    return typed(content, _Format, "").format


def typed(content: object, kind: type[_Typed], field: str) -> _Typed:
    """`field` is where the content lies in the index."""
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        problem, _, inside = str(error).partition(" - at `$")
        where = (field + inside.rstrip("`")).lstrip(".")
        raise FieldError(f"`{where}`: {problem}" if where else problem) from error


def _check_range(setting: object, field: str) -> None:
    if isinstance(setting, dict | list):
        for key, each in setting.items() if isinstance(setting, dict) else enumerate(setting):
            _check_range(each, f"{field}.{key}")
    elif isinstance(setting, int | float) and not abs(setting) <= _MAX_SETTING:
        raise FieldError(f"`{field}`: out of range")
