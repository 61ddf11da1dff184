"""A recipe that is ready to run: stages in order, each with checked settings and the stages that it reads."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import ValidationError

from mammo_export.data import split
from mammo_export.errors import RecipeError
from mammo_export.networks.backbones import BACKBONES
from mammo_export.recipe_files import Table, Written, by_role, explain
from mammo_export.stage import HEADS, SOURCES, STAGES, StageSettings, load_stage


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
            stage.name: {"run": stage.kind, "inputs": stage.inputs, **stage.settings.to_dict()} for stage in self.stages
        }
        return self.about | {"stages": stages}

    def reads(self, source: str) -> bool:
        return any(source in stage.inputs.values() for stage in self.stages)

    def last(self, kind: str) -> Stage | None:
        return next((stage for stage in reversed(self.stages) if stage.kind == kind), None)

    def origin(self, stage: Stage) -> Stage:
        """The stage that first built the network which this one trains further, searches or quantizes."""
        earlier = next((stage.inputs[role] for role in ("start", "student", "finder") if role in stage.inputs), None)
        return self.origin(self[earlier]) if earlier else stage

    def __getitem__(self, name: str) -> Stage:
        return next(stage for stage in self.stages if stage.name == name)


def check_recipe(written: Written, title: str) -> Recipe:
    """Check all of it now, so that a slip in the last stage does not surface an hour into the run."""
    stages: dict[str, Stage] = {}
    for name, table in written.stages.items():
        if name not in written.without:
            with _blaming(title, name):
                stages[name] = _stage(name, table, written)
    recipe = Recipe(written.model_dump(include={"name", "version", "seed", "data_notes"}), in_order(stages, title))
    for stage in recipe.stages:
        with _blaming(title, stage.name):
            _check_inputs(stage, recipe)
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


def _stage(name: str, table: Table, recipe: Written) -> Stage:
    if not re.fullmatch(r"[\w-]+", name) or name in SOURCES:
        raise RecipeError("a stage's name is letters, digits and hyphens, and not data or recipe")
    table = dict(by_role(table))
    kind, inputs = str(table.pop("run", "")), table.pop("inputs", {})
    if kind not in STAGES:
        raise RecipeError(f"`run` is one of {', '.join(STAGES)}")
    if not isinstance(inputs, dict):
        raise RecipeError("`inputs` is a list of stages, or a table of them by the name that this stage knows them by")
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
        raise RecipeError(explain(error, module.Settings)) from error
    settings.check_inputs(set(inputs))
    return Stage(name, kind, inputs, settings)


def _check_inputs(stage: Stage, recipe: Recipe) -> None:
    wanted = inspect.get_annotations(load_stage(stage.kind).run)
    for role, source in stage.inputs.items():
        given = SOURCES.get(source) or STAGES[recipe[source].kind].makes
        if role in wanted and given not in (wanted[role], *get_args(wanted[role])):
            raise RecipeError(f"'{source}' gives {get_args(given)[1]}, which can't be its '{role}'")
    if (
        stage.kind == "split"
        and stage.settings.to_dict()["held_out"] == 1
        and any(each.kind.startswith("train-") for each in recipe.stages)
    ):
        raise RecipeError("`held_out` must be less than 1, or no patient is left to train on")
    if isinstance(stage.settings, split.Settings) and stage.settings.fold_count and recipe.last("label-marks"):
        raise RecipeError("folds can't be used with breast labels, which choose among marks; set `folds = 1`")
    if stage.kind == "measures" and not any(map(recipe.last, HEADS)):
        raise RecipeError("measures are no verdict, so the recipe needs a head")
    if (
        stage.kind in (*HEADS, "calibrate", "bundle")
        and (selection := recipe.last("select-features"))
        and selection.name not in stage.inputs.values()
    ):
        raise RecipeError(
            f"it must read the stage '{selection.name}', or the head would get other values than it learned"
        )
    if stage.kind == "quantize-classifier":
        backbone = recipe.origin(stage).settings.to_dict().get("backbone")
        if backbone and not BACKBONES[backbone].quantizable:
            raise RecipeError(f"{backbone} has no int8 form; make it the teacher of another backbone")
    if "generator" in stage.inputs:
        made_for = recipe[stage.inputs["generator"]].inputs["preprocessing"]
        if recipe.origin(stage).inputs.get("preprocessing") != made_for:
            raise RecipeError("a GAN and the classifier that it paints for must take the same 'preprocessing' stage")
    if stage.kind == "train-classifier" and "teacher" in stage.inputs:
        pupil, teacher = (recipe.origin(each) for each in (stage, recipe[stage.inputs["teacher"]]))
        if pupil.inputs.get("preprocessing") != teacher.inputs.get("preprocessing"):
            raise RecipeError("a teacher and its student must take the same 'preprocessing' stage")
