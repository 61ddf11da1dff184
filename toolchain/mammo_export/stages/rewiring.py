"""Change a recipe as `--teacher` and the budget's options ask."""

from dataclasses import replace
from typing import Any

from mammo_export.data.views import ViewSettings
from mammo_export.runner.naming import unlike_the_shipped
from mammo_export.runner.recipe import Recipe, checked, in_order
from mammo_export.runner.stage import Stage
from mammo_export.stages import search_student
from mammo_export.stages.ask_teachers import AskTeachers
from mammo_export.stages.bundle import AssembleBundle
from mammo_export.stages.quantize_classifier import QuantizeClassifier
from mammo_export.stages.search_fusion import SearchFusion
from mammo_export.stages.search_student import SearchStudent
from mammo_export.stages.train_classifier import TrainClassifier
from mammo_export.training.scales import CalibrationSettings
from mammo_export.workspace.contents import MODELS
from mammo_export.workspace.errors import RecipeError
from mammo_export.workspace.settings import Described, StageSettings

_BRIEF = 0.08  # of the student's epochs, for each backbone that a search tries
# What the search chooses. A network that it made narrower has lost weights, so all of its layers must train too.
_SUPERSEDED = {"backbone", "fusion", "width", "depth", "top", "frozen", "trainable"}
_SEARCH_EFFORT = {
    "solutions",
    "generations",
    "copies",
    "epochs",
    "batch",
    "learning_rate",
    "optimizer",
    "sources",
    "fitness",
}


def with_teachers(recipe: Recipe) -> Recipe:
    """The exported classifier learns from the outside models, and the recipe's own teacher is not trained."""
    stages = {stage.name: stage for stage in recipe.stages}
    students = [stage for stage in _lineage(recipe, _exported(recipe)) if isinstance(stage, TrainClassifier)]
    if not students:
        raise RecipeError("no stage of this run trains a classifier to export, so --teacher would not be used")
    asking: dict[str, str] = {}
    for student in students:
        views = student.inputs["views"]
        name = asking.setdefault(views, _free_name("teachers", stages))
        stages[name] = AskTeachers(StageSettings(), name, {"models": MODELS, "views": views})
        inputs = {role: source for role, source in student.inputs.items() if role != "teacher"}
        stages[student.name] = replace(student, inputs=inputs | {"soft_labels": name})
    for name, stage in stages.items():
        if isinstance(stage.settings, ViewSettings):
            stages[name] = replace(stage, settings=_changed(stage.settings, originals=True))
        elif isinstance(stage.settings, CalibrationSettings) and stage.settings.pooled:
            # Or what the teachers know would never reach a whole image's answer.
            stages[name] = replace(stage, settings=_changed(stage.settings, pooled=False))
    teachers = [recipe[student.inputs["teacher"]] for student in students if "teacher" in student.inputs]
    return _finished(
        recipe, stages, {each.name for teacher in teachers for each in _lineage(recipe, teacher)}, [*asking.values()]
    )


def with_budget(recipe: Recipe, **budget: Any) -> Recipe:
    """A search chooses the student, in the place of its own settings and of any search of its fusion layers."""
    stages = {stage.name: stage for stage in recipe.stages}
    exported = _exported(recipe)
    student = exported and recipe.origin(exported)
    if not exported or not isinstance(student, TrainClassifier):
        raise RecipeError(
            "this run builds no new classifier, so there is none to fit to a budget. A run keeps its base's with "
            "--from, with a manifest from `query`, and where lesions have no boxes"
        )
    if isinstance(written := recipe[student.inputs["preprocessing"]], SearchStudent):
        stages[written.name] = replace(written, settings=_changed(written.settings, **budget))
        return _finished(recipe, stages, set(), [])

    searches = [
        each
        for each in _lineage(recipe, exported)
        if isinstance(each, SearchFusion) and each.settings.variables == "layers"
    ]
    effort = (
        searches[0].settings.model_dump(include=_SEARCH_EFFORT, exclude_unset=True)
        if searches
        else {"solutions": 5, "generations": 4}
    )
    own = student.settings
    sizes: dict[str, Any] = {"sizes": [1]} if "generator" in student.inputs else {}  # a GAN paints one size
    settings = search_student.Settings(
        **effort,
        **budget,
        **own.model_dump(include={"seed", "pretrained", "locate"}),
        **sizes,
        backbone_epochs=_BRIEF * min(own.epochs, 2.5 * (own.patience or own.epochs)),
        float_share=exported.settings.float_share,
    )
    name = _free_name("design", stages)
    stages[name] = SearchStudent(settings, name, {role: student.inputs[role] for role in ("views", "preprocessing")})
    for each in recipe.lineage(exported):
        if isinstance(each, TrainClassifier):
            training: Any = type(own)(**each.settings.model_dump(exclude_unset=True, exclude=_SUPERSEDED))
            inputs = each.inputs | ({"preprocessing": name} if each is student else {})
            stages[each.name] = replace(each, settings=training, inputs=inputs)
    skipped = {each.name: each.inputs["student"] for each in searches}
    for key, stage in stages.items():
        if not isinstance(stage, AssembleBundle):
            stages[key] = replace(
                stage, inputs={role: skipped.get(source, source) for role, source in stage.inputs.items()}
            )
    return _finished(recipe, stages, set(skipped), [name])


def _exported(recipe: Recipe) -> QuantizeClassifier | None:
    return next((stage for stage in reversed(recipe.stages) if isinstance(stage, QuantizeClassifier)), None)


def _lineage(recipe: Recipe, stage: Stage | None) -> list[Stage]:
    return recipe.lineage(stage) if stage else []


def _free_name(wanted: str, stages: dict[str, Stage]) -> str:
    return next(name for number in range(1, 100) if (name := f"{wanted}-{number}".removesuffix("-1")) not in stages)


def _changed(settings: Described, **changes: Any) -> Any:
    return type(settings)(**settings.model_dump(exclude_unset=True) | changes)


def _finished(recipe: Recipe, stages: dict[str, Stage], spare: set[str], added: list[str]) -> Recipe:
    """Without the `spare` stages that only the bundle still reads. It reads the `added` ones, for their reports."""
    others = [stage for stage in stages.values() if stage.name not in spare and not isinstance(stage, AssembleBundle)]
    spare = spare - {
        each.name
        for stage in others
        for source in stage.inputs.values()
        if source in spare
        for each in recipe.lineage(recipe[source])
    }
    kept = {name: stage for name, stage in stages.items() if name not in spare}
    for name, stage in kept.items():
        if isinstance(stage, AssembleBundle):
            inputs = {role: source for role, source in stage.inputs.items() if source not in spare}
            kept[name] = replace(stage, inputs=inputs | {each: each for each in added})
    title = recipe.about["name"]
    return checked(Recipe(recipe.about | {"name": unlike_the_shipped(title)}, in_order(kept, title)), title)
