"""A recipe as it is written: a TOML file, on top of the one that it extends, with changes for each mode and variant."""

from pathlib import Path
from typing import Any, Literal

import tomli
from pydantic import BaseModel, ConfigDict, ValidationError

import mammo_models
from mammo_export.workspace.errors import RecipeError

Mode = Literal["fine-tune", "calibrate-only", "breast-labels", "scope-only"]
Table = dict[str, Any]
_NAMED_IN = "the file that gave the name"


class Changes(BaseModel):
    model_config = ConfigDict(extra="forbid")

    without: list[str] = []
    only: list[str] = []  # if given, every other stage that was there is left out
    stages: dict[str, Table] = {}

    @property
    def replaced(self) -> list[str]:
        return self.without + [name for name, table in self.stages.items() if "run" in table]


class RecipeFile(Changes):
    name: str
    version: str = "1"
    seed: int = 0
    data_notes: str = ""
    stages: dict[str, Table]
    modes: dict[Mode, Changes | Literal[False]] = {}
    variants: dict[str, Changes] = {}
    _named_in: Path | None = None

    @property
    def named_by_its_user(self) -> bool:
        return self._named_in is not None and self._named_in not in map(Path.resolve, mammo_models.recipes().values())

    def changed(self, changes: Changes) -> "RecipeFile":
        """A stage that is given a `run` is replaced, and any other is amended. New ones come first, to fail early."""
        stages = {name: table for name, table in changes.stages.items() if name not in self.stages} | self.stages
        for name, table in changes.stages.items():
            stages[name] = table if "run" in table else _merged(by_role(stages[name]), by_role(table))
        others = [name for name in self.stages if changes.only and name not in changes.only]
        without = [name for name in self.without + changes.without + others if name not in changes.only]
        return self.model_copy(update={"stages": stages, "without": without})


def read_recipe(name_or_path: str) -> RecipeFile:
    table = _read(name_or_path, Path(), ())
    named_in = table.pop(_NAMED_IN, None)
    try:
        written = RecipeFile(**table)
        written._named_in = named_in
    except ValidationError as error:
        raise RecipeError(f"{name_or_path}: {explain(error, RecipeFile)}") from error
    every = [written, *(each for each in written.modes.values() if each), *written.variants.values()]
    names = {name for changes in every for name in changes.stages}
    if unknown := {name for changes in every for name in changes.without} - names:
        raise RecipeError(f"{name_or_path}: `without` names no stage of the recipe: {', '.join(sorted(unknown))}")
    return written


def by_role(stage: Table) -> Table:
    """With a list of inputs as a table, in which each has its own name."""
    inputs = stage.get("inputs")
    return (
        stage | {"inputs": {str(source).lstrip("@"): source for source in inputs}}
        if isinstance(inputs, list)
        else stage
    )


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    first = error.errors()[0]
    key = ".".join(str(step) for step in first["loc"] if step not in ("Changes", "[key]"))
    if first["type"] == "extra_forbidden":
        known = f"; the settings are {', '.join(model.model_fields)}" if len(first["loc"]) == 1 else ""
        return f"unknown setting `{key}`{known}"
    return f"`{key}`: {first['msg'].removeprefix('Value error, ')}"


def _read(name_or_path: str, folder: Path, children: tuple[Path, ...]) -> Table:
    shipped = mammo_models.recipes()
    path = (shipped.get(name_or_path) or folder / name_or_path).resolve()
    if not path.is_file():
        raise RecipeError(f"{name_or_path}: neither a TOML file nor a shipped recipe ({', '.join(shipped)})")
    if path in children:
        raise RecipeError(f"{path} extends itself")
    try:
        table = tomli.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise RecipeError(f"{path}: {error}") from error
    if "name" in table:
        table[_NAMED_IN] = path
    if "extends" not in table:
        return table
    return _merged(_read(str(table.pop("extends")), path.parent, (*children, path)), table)


def _merged(base: Table, changes: Table) -> Table:
    merged = base | changes
    for key in base.keys() & changes.keys():
        if isinstance(base[key], dict) and isinstance(changes[key], dict):
            merged[key] = _merged(base[key], changes[key])
        elif key == "without" and isinstance(base[key], list) and isinstance(changes[key], list):
            merged[key] = base[key] + changes[key]
    return merged
