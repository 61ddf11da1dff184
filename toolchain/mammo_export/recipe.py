"""A recipe is a TOML file that lists stages, each with its settings and the stages that it reads."""

import inspect
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli
from pydantic import BaseModel, ConfigDict, ValidationError

import mammo_models
from mammo_export.errors import RecipeError
from mammo_export.stage import STAGES, StageSettings, load_stage

# Inputs that no stage makes: the manifests' rows, and the recipe itself.
SOURCES = ("data", "recipe")


class _Written(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    version: str = "1"
    seed: int = 0
    data_notes: str = ""
    without: list[str] = []
    stages: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Stage:
    name: str
    kind: str
    inputs: dict[str, str]
    settings: StageSettings


@dataclass(frozen=True)
class Recipe:
    about: dict[str, Any]
    stages: list[Stage]

    def to_dict(self) -> dict[str, Any]:
        """With every default filled in."""
        stages = {
            stage.name: {"run": stage.kind, "inputs": stage.inputs, **stage.settings.model_dump(mode="json")}
            for stage in self.stages
        }
        return self.about | {"stages": stages}


def load_recipe(name_or_path: str) -> Recipe:
    """Check all of it now, so that a slip in the last stage does not surface an hour into the run."""
    try:
        written = _Written(**_read(name_or_path, Path(), ()))
    except ValidationError as error:
        raise RecipeError(f"{name_or_path}: {_explain(error, _Written)}") from error
    if unknown := set(written.without) - set(written.stages):
        raise RecipeError(f"{name_or_path}: `without` names no stage of the recipe: {', '.join(sorted(unknown))}")
    stages: dict[str, Stage] = {}
    for name, table in written.stages.items():
        if name not in written.without:
            try:
                stages[name] = _stage(name, table, written)
            except RecipeError as error:
                raise RecipeError(f"{name_or_path}, stage '{name}': {error}") from error
    return Recipe(written.model_dump(exclude={"stages", "without"}), _in_order(stages, name_or_path))


def _in_order(stages: dict[str, Stage], recipe: str) -> list[Stage]:
    """As written, but each after its inputs, since a stage that an extending recipe adds is written last."""
    ordered: dict[str, Stage] = {}
    while waiting := [stage for stage in stages.values() if stage.name not in ordered]:
        ready = [stage for stage in waiting if {*stage.inputs.values()} <= {*SOURCES, *ordered}]
        if not ready:
            raise RecipeError(f"{recipe}, stage '{waiting[0].name}': its inputs go round in a circle")
        ordered[ready[0].name] = ready[0]
    return list(ordered.values())


def _read(name_or_path: str, folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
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
    if "extends" not in table:
        return table
    base = _read(str(table.pop("extends")), path.parent, (*children, path))
    if isinstance(base.get("without"), list) and isinstance(table.get("without"), list):
        table["without"] += base["without"]
    return _merged(base, table)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in changes if isinstance(base.get(key), dict) and isinstance(changes[key], dict)}
    return base | changes | {key: _merged(base[key], changes[key]) for key in both}


def _stage(name: str, table: dict[str, Any], recipe: _Written) -> Stage:
    if not re.fullmatch(r"[\w-]+", name) or name in SOURCES:
        raise RecipeError(f"a stage's name is letters, digits and hyphens, and not {' or '.join(SOURCES)}")
    table = dict(table)
    kind, inputs = str(table.pop("run", "")), table.pop("inputs", {})
    if kind not in STAGES:
        raise RecipeError(f"`run` is one of {', '.join(STAGES)}")
    if not isinstance(inputs, list | dict):
        raise RecipeError("`inputs` is a list of stages, or a table of them by the name that this stage knows them by")
    inputs = {str(source): source for source in inputs} if isinstance(inputs, list) else inputs
    inputs = {role: source for role, source in inputs.items() if source not in recipe.without}
    for source in inputs.values():
        if source not in (*SOURCES, *recipe.stages):
            raise RecipeError(f"its input '{source}' is not a stage")
    module = load_stage(kind)
    try:
        inspect.signature(module.run).bind(None, None, **inputs)
    except TypeError as error:
        raise RecipeError(f"wrong inputs: {error}") from error
    try:
        settings: StageSettings = module.Settings(**{"seed": recipe.seed} | table)
    except ValidationError as error:
        raise RecipeError(_explain(error, module.Settings)) from error
    settings.check_inputs(set(inputs))
    return Stage(name, kind, inputs, settings)


def _explain(error: ValidationError, model: type[BaseModel]) -> str:
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden":
        return f"unknown setting `{key}`; the settings are {', '.join(model.model_fields)}"
    return f"`{key}`: {first['msg'].removeprefix('Value error, ')}"
