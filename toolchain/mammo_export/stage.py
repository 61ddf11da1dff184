"""What a stage is: a module with a `Settings` class and `run(settings, out, **input_folders)`."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from tqdm import tqdm

STAGES = {
    "split": "data.split",
    "views": "data.views",
    "choose-preprocessing": "search.preprocessing",
    "train-scope": "training.scope",
    "train-finder": "training.finder",
    "train-classifier": "training.classifier",
    "search-fusion": "search.fusion",
    "quantize-finder": "export.finder",
    "quantize-classifier": "export.classifier",
    "fit-trees": "heads.trees",
    "calibrate": "heads.calibrate",
    "bundle": "export.assemble",
    "verify": "export.verify",
}

# What a stage leaves in this subfolder is copied to the top of the run's folder.
PUBLISH = "publish"
# A subfolder that lets an unfinished stage resume. It is deleted when the stage is whole.
CHECKPOINTS = "checkpoints"
# What a stage measured. The bundle keeps it, so it must name no patient and no path.
REPORT_FILE = "report.json"

Item = TypeVar("Item")


class StageSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    seed: int = Field(0, ge=0, lt=2**31)

    def check_inputs(self, roles: set[str]) -> None:
        """Raise `RecipeError` if these settings and inputs don't go together."""


def load_stage(kind: str) -> ModuleType:
    return import_module(f"mammo_export.{STAGES[kind]}")


def progress(items: "list[Item] | range", description: str, **options: Any) -> "tqdm[Any]":
    # A log file gets a line every half minute instead of ten a second.
    return tqdm(
        items, desc=f"  {description}", mininterval=0.1 if sys.stderr.isatty() else 30, maxinterval=60, **options
    )


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
