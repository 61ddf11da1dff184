"""What a stage is: a module with a `Settings` class and `run(settings, out, **input_folders)`."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from tqdm import tqdm

# What a folder holds. A stage's `run` annotates its inputs with these, and a recipe is checked against them.
Rows = Annotated[Path, "the manifests' rows"]
WrittenRecipe = Annotated[Path, "the recipe"]
Base = Annotated[Path, "the bundle to start from"]
Split = Annotated[Path, "a split"]
Views = Annotated[Path, "views"]
Folds = Annotated[Path, "each fold's networks"]
Preprocessing = Annotated[Path, "a choice of preprocessing"]
FloatFinder = Annotated[Path, "a float finder"]
FloatClassifier = Annotated[Path, "a float classifier"]
Generator = Annotated[Path, "a GAN's generator"]
BundlePart = Annotated[Path, "an exported part"]
DraftBundle = Annotated[Path, "a bundle"]
Outcome = Annotated[Path, "a result"]


class Kind(NamedTuple):
    module: str
    makes: Any


STAGES = {
    "split": Kind("data.split", Split),
    "views": Kind("data.views", Views),
    "label-marks": Kind("data.marks", Views),
    "add-false-alarms": Kind("data.false_alarms", Views),
    "fold-views": Kind("folding.views", Views),
    "pool": Kind("folding.pool", Folds),
    "keep": Kind("reuse.keep", BundlePart),
    "rebuild-finder": Kind("reuse.finder", FloatFinder),
    "rebuild-classifier": Kind("reuse.classifier", FloatClassifier),
    "choose-preprocessing": Kind("search.preprocessing", Preprocessing),
    "train-scope": Kind("training.scope", BundlePart),
    "train-finder": Kind("training.finder", FloatFinder),
    "train-gan": Kind("training.gan", Generator),
    "train-classifier": Kind("training.classifier", FloatClassifier),
    "search-fusion": Kind("search.fusion", FloatClassifier),
    "quantize-finder": Kind("export.finder", BundlePart),
    "quantize-classifier": Kind("export.classifier", BundlePart),
    "measures": Kind("export.measures", BundlePart),
    "select-features": Kind("search.selection", BundlePart),
    "fit-svm": Kind("heads.svm", BundlePart),
    "fit-linear": Kind("heads.linear", BundlePart),
    "tune-trees": Kind("heads.tuned_trees", BundlePart),
    "fit-trees": Kind("heads.trees", BundlePart),
    "calibrate": Kind("heads.calibrate", BundlePart),
    "bundle": Kind("export.assemble", DraftBundle),
    "verify": Kind("export.verify", Outcome),
    "score": Kind("comparing.score", Outcome),
}
HEADS = ("fit-svm", "fit-linear", "tune-trees", "fit-trees")
# Inputs that no stage makes.
BASE = "@base"
SOURCES = {"data": Rows, "recipe": WrittenRecipe, BASE: Base}

# What a stage leaves in this subfolder is copied to the top of the run's folder.
PUBLISH = "publish"
# A subfolder that lets an unfinished stage resume. It is deleted when the stage is whole.
CHECKPOINTS = "checkpoints"
# What a stage measured. The bundle keeps it, so it must name no patient and no path.
REPORT_FILE = "report.json"
# A training stage's losses, and a search's scores.
CURVE_FILE, TRIALS_FILE = "curve.log", "trials.json"

Item = TypeVar("Item")


class StageSettings(BaseModel):
    """A setting that is None stays out of the stage's hash, so a new one with that default reruns nothing."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    seed: int = Field(0, ge=0, lt=2**31)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def check_inputs(self, roles: set[str]) -> None:
        """Raise `RecipeError` if these settings and inputs don't go together."""

    def download(self, roles: set[str]) -> None:
        """Fetch what the stage will need, so that a failure comes before any stage has run."""


def load_stage(kind: str) -> ModuleType:
    return import_module(f"mammo_export.{STAGES[kind].module}")


def progress(items: "list[Item] | range", description: str, **options: Any) -> "tqdm[Any]":
    # A log file gets a line every half minute instead of ten a second.
    return tqdm(
        items, desc=f"  {description}", mininterval=0.1 if sys.stderr.isatty() else 30, maxinterval=60, **options
    )


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
