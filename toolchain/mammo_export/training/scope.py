"""Train the scope check, export it in int8, and try it on held-out patients."""

from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.data.split import FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import load_images, load_lesions, load_mammograms
from mammo_export.errors import DataError, ExportError
from mammo_export.export.convert import export_network
from mammo_export.export.parts import load_stage_part, write_part
from mammo_export.files import write_json
from mammo_export.networks.framework import keras, start_afresh, tf
from mammo_export.networks.scope import build_scope_network
from mammo_export.stage import REPORT_FILE, Views, say
from mammo_export.training.loop import TrainingSettings, train
from mammo_export.training.scan_scope_batches import ScanScopeSampler
from mammo_export.training.scope_batches import ScopeSampler
from mammo_infer.facts import ULTRASOUND
from mammo_infer.scope import PICTURE_KINDS, SCAN_KINDS


class Settings(TrainingSettings):
    pretrained: bool = True
    size: int = Field(96, ge=32, multiple_of=16)
    depth: int | None = Field(None, ge=1, le=6)  # in stages of MobileNetV2
    max_refused: float = Field(0.01, ge=0, le=1)  # of held-out images


def run(settings: Settings, out: Path, views: Views) -> None:
    start_afresh(settings.seed)
    mammograms, view = load_mammograms(views, [FIT, VALIDATION]), load_stage_part(views)
    is_scan, lesions = view.modality == ULTRASOUND, load_lesions(views, [FIT, VALIDATION])
    if not (is_scan or any(image.masses for image in mammograms)):
        raise DataError("the scope check needs whole mammograms with boxes; for crops alone, use the 'lesion' recipe")
    sampler: ScopeSampler | ScanScopeSampler = (
        ScanScopeSampler(mammograms, view, settings.size)
        if is_scan
        else ScopeSampler(mammograms, lesions, view, settings.size)
    )
    kinds = len(SCAN_KINDS if is_scan else PICTURE_KINDS)
    model = build_scope_network(settings.size, settings.pretrained, kinds, settings.depth or 4)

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
        settings.steps(len(mammograms)),
        settings,
        out,
    )

    rng = np.random.default_rng(settings.seed)
    files = export_network(model, ["kind"], [{"thumbnail": sampler.draw(rng, 2)[0]} for _ in range(100)], out, "scope")
    write_part(out, "scope", {"kind": "scan" if is_scan else "thumbnail", "size": settings.size, "files": files})
    _check_on_held_out(settings, out, views)


def _check_on_held_out(settings: Settings, out: Path, views: Path) -> None:
    check = load_stage_part(out)
    images = load_images(views, [HELD_OUT])
    wrong = [check.kind(image.view()) != check.kinds[0] for image in images if not image.is_crop]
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
