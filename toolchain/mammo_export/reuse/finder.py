"""The base's finder as a float network that can be trained further."""

import shutil
from pathlib import Path

import numpy as np

from mammo_export.data.split import FIT
from mammo_export.data.store import load_mammograms
from mammo_export.errors import DataError, RecipeError
from mammo_export.export.parts import load_stage_part, read_part
from mammo_export.networks.finder import build_finder
from mammo_export.networks.framework import start_afresh
from mammo_export.reuse.base import FLOAT_FINDER
from mammo_export.reuse.unfold import check_agreement, load_folded_weights
from mammo_export.stage import Base, StageSettings, Views, say
from mammo_export.training.finder import save_finder
from mammo_export.training.finder_batches import whole_canvases

_SAMPLE = 32


class Settings(StageSettings):
    pass


def run(settings: Settings, out: Path, base: Base, views: Views) -> None:
    if not (base / "finder").is_dir():
        raise RecipeError("the bundle to start from has no finder; use the 'lesion' recipe with it")
    if not (images := load_mammograms(views, [FIT])):
        raise DataError("the finder needs whole mammograms with boxes; for crops alone, use the 'lesion' recipe")
    if (base / FLOAT_FINDER).is_dir():
        for name in ("finder.npz", "network.json"):
            shutil.copyfile(base / FLOAT_FINDER / name, out / name)
        return

    start_afresh(settings.seed)
    exported = load_stage_part(base / "finder")
    canvases = whole_canvases(images, (exported.height, exported.width), np.random.default_rng(settings.seed), _SAMPLE)
    shape = {"height": exported.height, "width": exported.width, "outlines": images[0].is_scan}
    model = build_finder(False, **shape)
    load_folded_weights(model, read_part(base / "finder")[1].read("tflite"), [canvases])
    some = canvases[:4]
    correlation = check_agreement(
        model(some)["heat"], np.array([exported.network(canvas=each[None])["heat"] for each in some])
    )
    say(f"  rebuilt from int8; its heat maps correlate {correlation} with the bundle's")
    save_finder(model, shape, out)
