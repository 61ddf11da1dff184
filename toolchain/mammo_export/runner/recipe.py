"""A recipe that is ready to run: stages in order, each with checked settings and the stages that it reads."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from mammo_export.runner.recipe_files import RecipeFile, Table, by_role, explain
from mammo_export.runner.stage import Stage, StageKinds
from mammo_export.workspace.contents import SOURCES
from mammo_export.workspace.errors import RecipeError

_Settings = TypeVar("_Settings")


@dataclass(frozen=True)
class Recipe:
    about: dict[str, Any]
    stages: list[Stage]

    def to_dict(self) -> dict[str, Any]:
        """As a bundle stores it, with the defaults that are in the stages' keys."""
        stages = {
            stage.name: {"run": stage.kind, "inputs": stage.inputs, **stage.settings.to_dict()} for stage in self.stages
        }
        return self.about | {"stages": stages}

    def reads(self, source: str) -> bool:
        return any(source in stage.inputs.values() for stage in self.stages)

    def making(self, content: object) -> Stage | None:
        """The last stage whose folder holds that."""
        return next((stage for stage in reversed(self.stages) if stage.makes == content), None)

    def settings_of(self, kind: type[_Settings]) -> _Settings | None:
        """Those of the last stage that has such settings."""
        return next((each.settings for each in reversed(self.stages) if isinstance(each.settings, kind)), None)

    def expanded(self) -> "Recipe":
        """Every stage that runs."""
        return reduce(lambda recipe, stage: stage.expand(recipe), self.stages, self)

    def origin(self, stage: Stage) -> Stage:
        """The stage that first built the network which this one trains further, searches or quantizes."""
        return self.lineage(stage)[0]

    def lineage(self, stage: Stage) -> list[Stage]:
        """From its origin to itself."""
        earlier = next((stage.inputs[role] for role in ("start", "student", "finder") if role in stage.inputs), None)
        return [*(self.lineage(self[earlier]) if earlier else []), stage]

    def __getitem__(self, name: str) -> Stage:
        return next(stage for stage in self.stages if stage.name == name)


def check_recipe(written: RecipeFile, title: str, kinds: StageKinds) -> Recipe:
    """Check all of it now, so that a slip in the last stage does not surface an hour into the run."""
    stages: dict[str, Stage] = {}
    for name, table in written.stages.items():
        if name not in written.without:
            with _blaming(title, name):
                stages[name] = _stage(name, table, written, kinds)
    about = written.model_dump(include={"name", "version", "seed", "data_notes"})
    return checked(Recipe(about, in_order(stages, title)), title)


def checked(recipe: Recipe, title: str) -> Recipe:
    for stage in recipe.stages:
        with _blaming(title, stage.name):
            _check_inputs(stage, recipe)
            stage.check(recipe)
    return recipe


@contextmanager
def _blaming(title: str, stage: str) -> Iterator[None]:
    try:
        yield
    except RecipeError as error:
        raise RecipeError(f"{title}, stage '{stage}': {error}") from error


def in_order(stages: dict[str, Stage], title: str) -> list[Stage]:
    """As written, but each after its inputs, since a stage that an extending recipe adds is written last."""
    ordered: dict[str, Stage] = {}
    while waiting := [stage for stage in stages.values() if stage.name not in ordered]:
        ready = [stage for stage in waiting if {*stage.inputs.values()} <= {*SOURCES, *ordered}]
        if not ready:
            raise RecipeError(f"{title}, stage '{waiting[0].name}': its inputs go round in a circle")
        ordered[ready[0].name] = ready[0]
    return list(ordered.values())


def _stage(name: str, table: Table, recipe: RecipeFile, kinds: StageKinds) -> Stage:
    if not re.fullmatch(r"[\w-]+", name) or name in SOURCES:
        raise RecipeError("a stage's name is letters, digits and hyphens, and not data or recipe")
    table = dict(by_role(table))
    kind, inputs = str(table.pop("run", "")), table.pop("inputs", {})
    if kind not in kinds:
        raise RecipeError(f"`run` is one of {', '.join(kinds)}")
    if not isinstance(inputs, dict):
        raise RecipeError("`inputs` is a list of stages, or a table of them by the name that this stage knows them by")
    inputs = {role: source for role, source in inputs.items() if source not in recipe.without}
    for source in inputs.values():
        if source not in (*SOURCES, *recipe.stages):
            raise RecipeError(f"its input '{source}' is not a stage")
    stage = kinds[kind]
    try:
        inspect.Signature(stage.input_parameters()).bind(**inputs)
    except TypeError as error:
        raise RecipeError(f"wrong inputs: {error}") from error
    try:
        return stage(stage.settings_class()(**{"seed": recipe.seed} | table), name, inputs)
    except ValidationError as error:
        raise RecipeError(explain(error, stage.settings_class())) from error


def _check_inputs(stage: Stage, recipe: Recipe) -> None:
    wanted = {each.name: each.annotation for each in stage.input_parameters() if each.kind != each.VAR_KEYWORD}
    for role, source in stage.inputs.items():
        given = SOURCES.get(source) or recipe[source].makes
        if role in wanted and given not in (wanted[role], *get_args(wanted[role])):
            raise RecipeError(f"'{source}' gives {get_args(given)[1]}, which can't be its '{role}'")
