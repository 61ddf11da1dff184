"""Search for the best student that fits a budget of time and size on a board."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from filelock import FileLock
from pydantic import Field, PositiveFloat

from mammo_export.data.views import ViewSettings
from mammo_export.evaluation.search_report import search_page
from mammo_export.networks.backbones import download_weights
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.costs import Board
from mammo_export.optimizers.baselines import RandomSearch
from mammo_export.optimizers.optimizer import Problem, search
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload, training_seconds
from mammo_export.stages import search_fusion, train_classifier
from mammo_export.stages.shared import choice_behind
from mammo_export.training.designs import WIDTHS, Design, Designs
from mammo_export.training.preprocessing import DESIGN_FILE, copy_choice, read_choice
from mammo_export.workspace.contents import (
    CHECKPOINTS,
    PUBLISH,
    REPORT_FILE,
    TRIALS_FILE,
    Preprocessing,
    Views,
)
from mammo_export.workspace.errors import RecipeError
from mammo_export.workspace.files import read_json, write_json
from mammo_export.workspace.progress import say
from mammo_export.workspace.run_folder import finish
from mammo_infer.analysis.board.profile import Profile, measure_profile
from mammo_infer.engines.quiet import stderr_to
from mammo_infer.modalities import modality_named
from mammo_infer.preprocess.patches import PatchSpec

_MIN_SIZE = 32


class Settings(search_fusion.Settings):
    budget_ms: float = Field(default=0, ge=0)
    """The most milliseconds to classify one mass, as `--budget-ms` sets. With 0, there is no limit."""
    budget_mb: float = Field(default=0, ge=0)
    """The most megabytes of the classifier's TFLite file, as `--budget-mb` sets. With 0, there is no limit."""
    board: dict[str, Any] = {}
    """The board's profile, as `--board` sets. Without one, this computer is measured, on one thread."""
    backbones: list[Literal["mobilenet_v2", "nasnet_mobile"]] = Field(["mobilenet_v2", "nasnet_mobile"], min_length=1)
    """The backbones to choose among. One whose ImageNet weights can't be loaded is left out, if it is not the last."""
    sizes: list[PositiveFloat] = Field([0.5, 0.625, 0.75, 0.875, 1], min_length=1)
    """The input sizes to choose among, as shares of the preprocessing's."""
    backbone_epochs: float = Field(2, gt=0)
    """How long each backbone trains before its fusion layers are tried."""
    pretrained: bool = True
    """Start each from ImageNet weights."""
    locate: bool = False
    """As in `train-classifier`."""
    float_share: float = Field(0.2, ge=0, le=1)
    """The share of the work that a prediction takes to be in float."""
    against_random: bool = True
    """Also try as many random students, as a baseline. The best of all wins."""


@dataclass(frozen=True)
class _Trial:
    settings: Settings
    designs: Designs
    views: Path
    preprocessing: Path
    cache: Path

    def backbone(self, design: Design) -> Path:
        """Trained briefly, and once for all of the trials that share it."""
        return finish(self.cache / "-".join(map(str, design[:4])), partial(self._train, design))

    def _train(self, design: Design, out: Path) -> None:
        settings = self.settings
        brief = train_classifier.Settings(
            **design.layout.to_dict(),
            **settings.model_dump(include={"seed", "pretrained", "locate"}),
            backbone=design.backbone,
            epochs=settings.backbone_epochs,
            patients=["fit"],
        )
        copy_choice(self.preprocessing, out, design.size)
        train_classifier.TrainClassifier(brief).run(out, self.views, out)

    def __call__(self, point: np.ndarray) -> float:
        folder = self.backbone(design := self.designs.at(point))
        with FileLock(folder / ".features.lock"):
            fusions = search_fusion.FusionTrial.above(
                Classifier.load(folder), self.settings, self.views, folder / "features"
            )
        return fusions(np.array(design.fusion))


class SearchStudent(Stage[Settings]):
    """Chooses the student's backbone, depth, width, input size and fusion layers, and publishes `search.html`.

    A `train-classifier` stage that takes it as its `preprocessing` builds the winner. `--budget-ms` adds this stage.
    """

    kind, makes, revision = "search-student", Preprocessing, 1
    trains = True

    def run(self, out: Path, views: Views, preprocessing: Preprocessing) -> None:
        settings, (patch, _), cache = self.settings, read_choice(preprocessing), out / CHECKPOINTS
        cache.mkdir(exist_ok=True)
        if not (given := cache / "given.json").exists():  # a resumed search must read its points as it did before
            write_json(given, {"board": settings.board or _this_computer(), "backbones": _loadable(settings)})
        steps = [step["step"] for step in patch.steps]
        designs = _designs(settings.model_copy(update=read_json(given)), patch.size, steps, len(patch.flips))
        trial = _Trial(settings, designs, views, preprocessing, cache)

        problem = Problem([*designs.bounds, *search_fusion.BOUNDS], settings.trials, settings.seed, settings.solutions)
        searches = {settings.optimizer: (settings.optimizer_for(problem), out / TRIALS_FILE)}
        if settings.against_random and settings.optimizer != "random":
            searches["random"] = RandomSearch(replace(problem, seed=settings.seed + 1)), cache / TRIALS_FILE
        tried = [
            (name, designs.at(point), fitness)
            for name, (optimizer, log) in searches.items()
            for point, fitness in search(optimizer, trial, settings.trials, log)
        ]
        rows = [_row(name, design, fitness, designs) for name, design, fitness in tried]
        winner = max(range(len(rows)), key=lambda number: (rows[number]["fitness"], -rows[number]["milliseconds"]))
        # No weights are passed on, so that every fold can share the choice.
        copy_choice(preprocessing, out, (design := tried[winner][1]).size)
        write_json(out / DESIGN_FILE, {"backbone": design.backbone, "fusion": design.fusion, **design.layout.to_dict()})

        budget = {"milliseconds": settings.budget_ms, "megabytes": settings.budget_mb}
        write_json(
            out / REPORT_FILE,
            {
                "best": design.fusion._asdict(),
                "fitness": rows[winner]["fitness"],
                "student": rows[winner],
                "budget": budget,
                "students": len(rows),
            },
        )
        (out / PUBLISH).mkdir(exist_ok=True)
        write_json(out / PUBLISH / "search.json", rows)
        (out / PUBLISH / "search.html").write_text(search_page(rows, rows[winner], budget, designs.backbones), "utf-8")
        say(f"  chose {design}: about {rows[winner]['milliseconds']} ms and {rows[winner]['megabytes']} MB")

    def check(self, recipe: Recipe) -> None:
        if self.settings.variables != "layers":
            raise RecipeError("it searches the student's layers, and has no other `variables`")
        choice, viewing = (
            choice_behind(self, recipe).settings,
            recipe.settings_of(ViewSettings) or ViewSettings(),
        )
        steps = [step["step"] for step in choice.steps] + [name for name in ("nlm", "clahe") if getattr(choice, name)]
        flips = len(PatchSpec(choice.size, 1, [], upright=modality_named(viewing.modality).is_upright).flips)
        _designs(self.settings, choice.size, steps, flips)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        settings, size = self.settings, choice_behind(self, recipe).settings.size
        trials = settings.trials * (1 + settings.against_random)
        backbones = min(trials, len(settings.backbones) * len(settings.sizes) * len(WIDTHS) ** 2 / 2)
        patches = (settings.backbone_epochs + settings.copies / 4) * work.fit_lesions
        return backbones * training_seconds(patches, 0.4 * (size / 128) ** 2) + trials * (
            2 + 0.004 * settings.steps(work.fit_lesions)
        )

    def download(self) -> None:
        _loadable(self.settings)


@cache
def _this_computer() -> dict[str, Any]:
    with stderr_to():
        return dict(msgspec.to_builtins(measure_profile(threads=1)))


@cache
def _loads(backbone: str) -> RecipeError | None:
    try:
        download_weights(backbone)
    except RecipeError as error:
        say(f"  {backbone} is left out of the search, since its ImageNet weights can't be loaded")
        return error
    return None


def _loadable(settings: Settings) -> list[str]:
    errors = {name: _loads(name) if settings.pretrained else None for name in settings.backbones}
    if not (names := [str(name) for name, error in errors.items() if not error]):
        raise next(filter(None, errors.values()))
    return names


def _designs(settings: Settings, size: int, steps: list[str], flips: int) -> Designs:
    """Of the backbones that can fit at all."""
    try:
        board = Board(msgspec.convert(settings.board or _this_computer(), Profile))
    except msgspec.ValidationError as error:
        raise RecipeError(f"`board` is no board's profile ({error}); give one with --board") from error
    sizes = sorted({max(8 * round(share * size / 8), _MIN_SIZE) if share != 1 else size for share in settings.sizes})
    limits = settings.budget_ms or math.inf, settings.budget_mb or math.inf
    designs = Designs(list(settings.backbones), sizes, board, steps, flips, settings.float_share, *limits)
    if fitting := [name for name in settings.backbones if designs.fits(designs.smallest(name))]:
        return replace(designs, backbones=[*fitting])
    time, megabytes = min(designs.costs(designs.smallest(name)) for name in settings.backbones)
    raise RecipeError(
        f"no student fits the budget: the smallest would take {time:.2f} ms for one mass on "
        f"{'that board' if settings.board else 'this computer'}, and {megabytes:.2f} MB. "
        "Raise --budget-ms or --budget-mb"
    )


def _row(optimizer: str, design: Design, fitness: float, designs: Designs) -> dict[str, Any]:
    time, size = designs.costs(design)
    return {
        "optimizer": optimizer,
        **design._asdict(),
        "fitness": round(fitness, 4),
        "milliseconds": round(time, 2),
        "megabytes": round(size, 2),
    }
