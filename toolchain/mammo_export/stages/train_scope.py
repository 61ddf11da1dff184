"""Train the scope check, export it in int8, and try it on held-out patients."""

from pathlib import Path

from pydantic import Field

from mammo_export.data.roles import FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import load_images, load_lesions, load_whole_images
from mammo_export.int8.export import Int8Settings, quantize
from mammo_export.int8.float_graph import from_keras
from mammo_export.int8.job import Job
from mammo_export.networks.framework import keras, start_afresh, tf
from mammo_export.networks.scope import build_scope_network
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import TRUNK_SHARE, Workload, training_seconds
from mammo_export.training.loop import TrainingSettings, train
from mammo_export.training.negatives import RealNegatives
from mammo_export.training.scan_scope_batches import ScanScopeSampler
from mammo_export.training.scope_batches import ScopeSampler
from mammo_export.workspace.contents import REPORT_FILE, BundlePart, Negatives, Views
from mammo_export.workspace.errors import ExportError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import load_stage_part, stage_modality, write_part
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import Added
from mammo_infer.parts.scope import FramingCheck, ScanScopeCheck, ScopeCheck

_KINDS: dict[str, tuple[type[ScopeCheck], type[ScopeSampler | ScanScopeSampler]]] = {
    "framing": (FramingCheck, ScopeSampler),
    "scan": (ScanScopeCheck, ScanScopeSampler),
}


class Settings(TrainingSettings):
    pretrained: bool = True
    """Start from ImageNet weights."""
    size: int = Field(96, ge=32, multiple_of=16)
    """The side of the thumbnail, in pixels."""
    depth: Added[int] = Field(4, ge=1, le=6)
    """How many of MobileNetV2's stages it has."""
    max_refused: float = Field(0.01, ge=0, le=1)
    """The stage fails if it refuses more than this share of the held-out images."""
    data_notes: Added[str] = ""
    """The credit for any data that only this stage learns from, for the model card."""


class TrainScope(Stage[Settings]):
    """Trains the scope check, which tells what kind of picture it is given, and exports it in int8.

    It learns what to refuse from drawn pictures, and from any real ones that `--negatives` names.
    """

    kind, makes, revision = "train-scope", BundlePart, 2
    trains = True

    def run(self, out: Path, views: Views, negatives: Negatives | None = None) -> None:
        settings = self.settings
        start_afresh(settings.seed)
        images, kind = load_whole_images(views, [FIT, VALIDATION]), stage_modality(views).scope_kind
        check, sampling = _KINDS[kind]
        sampler = sampling(
            images,
            load_lesions(views, [FIT, VALIDATION]),
            load_stage_part(views),
            settings.size,
            RealNegatives.load(negatives),
        )
        model = build_scope_network(settings.size, settings.pretrained, len(check.kinds), settings.depth)

        def loss(thumbnails: tf.Tensor, kinds: tf.Tensor) -> tf.Tensor:
            logits = model(thumbnails, training=True)["kind"]
            # Smoothed, since drawn decoys are easy and real surprises are not: it should never be certain.
            wanted = tf.one_hot(kinds, logits.shape[-1])
            return tf.reduce_mean(
                keras.losses.categorical_crossentropy(wanted, logits, from_logits=True, label_smoothing=0.02)
            )

        train(
            [model],
            loss,
            lambda rng, _step: sampler.draw(rng, settings.batch),
            settings.steps(len(images)),
            settings,
            out,
        )

        exact = from_keras(model, {"thumbnail": model.input_shape[1:]}, ["kind"])
        job = Job(exact, lambda rng, count: {"thumbnail": sampler.draw(rng, count)[0]})
        files = quantize(job, Int8Settings(seed=settings.seed)).write(out, "scope")
        write_part(out, "scope", {"kind": kind, "size": settings.size, "files": files})
        _check_on_held_out(settings, out, views)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return training_seconds(
            self.settings.epochs * work.trained_images, TRUNK_SHARE * (self.settings.size / 128) ** 2, 3
        )


def _check_on_held_out(settings: Settings, out: Path, views: Path) -> None:
    check = load_stage_part(out)
    images = load_images(views, [HELD_OUT])
    wrong = [not check.accepts(image.view()) for image in images if not image.is_crop]
    missed = [check.kind(image.view()) != "crop" for image in images if image.is_crop]
    counts = {
        "mammograms": len(wrong),
        "mammograms_refused": sum(wrong),
        "crops": len(missed),
        "crops_missed": sum(missed),
    }
    write_json(out / REPORT_FILE, {"scope": counts})
    say(f"  refuses {sum(wrong)} of {len(wrong)} held-out images")
    if sum(wrong) > max(settings.max_refused * len(wrong), 1):
        raise ExportError(
            f"the scope check refuses {sum(wrong)} of {len(wrong)} held-out images. Check that they are whole "
            "views with a dark background; then raise `epochs` in the recipe's train-scope stage, and run again"
        )
