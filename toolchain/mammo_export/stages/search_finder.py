"""Search for the narrower finder that fits a time budget and loses least."""

import math
from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.data.roles import VALIDATION
from mammo_export.data.store import load_whole_images
from mammo_export.networks.finder import finder_shape, load_finder
from mammo_export.networks.framework import start_afresh, tf
from mammo_export.networks.narrowing import Narrowing
from mammo_export.optimizers.optimizer import Problem, search
from mammo_export.optimizers.table import OPTIMIZERS, OptimizerName
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import TRUNK_SHARE, Workload, training_seconds
from mammo_export.training.dense_batches import DenseExample, DenseSampler
from mammo_export.training.dense_loss import DenseLoss
from mammo_export.workspace.contents import CHECKPOINTS, REPORT_FILE, FinderShape, FloatFinder, Views
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import StageSettings
from mammo_infer.preprocess.canvas import STRIDE

_BATCH = 24


class Settings(StageSettings):
    time_share: float = Field(default=0.6, ge=0.35, le=1)
    """The time that the finder may take on a device, as a share of the full network's."""
    optimizer: OptimizerName = "sso"
    """The search method."""
    solutions: int = Field(default=5, ge=1)
    """The size of the swarm."""
    generations: int = Field(default=7, ge=0)
    """How often each solution is changed."""
    batches: int = Field(default=3, ge=1)
    """Each trial is scored on this many batches of the validation patients' patches, or on fewer if they are few."""
    patch: int = Field(default=192, gt=0, multiple_of=STRIDE)
    """The side of those patches."""


class SearchFinder(Stage[Settings]):
    """Chooses the width of each block of a dense finder, within a time budget. A trial switches off a block's weakest
    channels, lets BatchNorm adapt, and measures the loss; it trains nothing."""

    kind, makes, revision = "search-finder", FinderShape, 1

    def run(self, out: Path, views: Views, finder: FloatFinder) -> None:
        settings, shape = self.settings, finder_shape(finder)
        canvas = shape["height"], shape["width"]
        if not (images := load_whole_images(views, [VALIDATION])):
            raise DataError("the validation patients need whole mammograms, to score the finder's search")
        start_afresh(settings.seed)
        model, sampler = load_finder(finder, any_size=True), DenseSampler(images, canvas)
        narrowing, rng = Narrowing(model, load_finder(finder)), np.random.default_rng(settings.seed)
        count = min(settings.batches, math.ceil(len(images) / _BATCH))
        batches = [sampler.draw(rng, _BATCH, settings.patch) for _ in range(count)]

        @tf.function
        def loss_of(batch: DenseExample) -> tf.Tensor:
            # With each batch's own statistics, a trial predicts how it would do once trained (Li et al. 2020).
            return DenseLoss(side_tasks=0)(model(batch.pixels, training=True), batch, whole=False) / _BATCH

        def loss_with(widths: dict[str, int]) -> float:
            narrowing.switch_to(widths)
            return float(np.mean([loss_of(batch) for batch in batches]))

        trials = settings.solutions * (settings.generations + 1)
        problem = Problem(narrowing.bounds, trials, settings.seed, settings.solutions, narrowing.even)
        (out / CHECKPOINTS).mkdir(exist_ok=True)
        history = search(
            OPTIMIZERS[settings.optimizer](problem),
            lambda point: -loss_with(narrowing.within(point, settings.time_share)),
            trials,
            out / CHECKPOINTS / "trials.json",
        )
        point, fitness = max(history, key=lambda trial: trial[1])
        widths = narrowing.within(point, settings.time_share)
        write_json(out / "network.json", shape | {"dense": shape["dense"] | {"widths": widths}})
        losses = {"full": loss_with({}), "even": -history[0][1], "best": -fitness}
        report = {
            "optimizer": settings.optimizer,
            "trials": trials,
            "time_share": round(narrowing.time_share(widths), 3),
        }
        write_json(
            out / REPORT_FILE, {"narrowed": report | {"loss": {key: round(each, 4) for key, each in losses.items()}}}
        )
        say(f"  loss {losses['best']:.3f} at {report['time_share']} of the time; narrowed evenly, {losses['even']:.3f}")

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        settings = self.settings
        patches = settings.solutions * (settings.generations + 1) * settings.batches * _BATCH
        return training_seconds(patches, 0.4 * TRUNK_SHARE * settings.patch**2 / 128**2, augmenting=0)
